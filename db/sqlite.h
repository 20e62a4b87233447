// Owning handles on SQLite. Each error becomes an exception that names the file, the cause and the remedy.
//
// Why not a maintained wrapper: the only one on conda-forge, SQLiteCpp, is a shared library, and libqtune may need only
// SQLite and libc. Nor would it replace much. Most of sqlite.cpp turns off the code stored in an untrusted history,
// proves that a user's query only reads, notices a file system without locks, and finds each error's remedy; with
// SQLiteCpp all of that would still be written against the raw handle.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace qtune::sqlite {

/// Values reach SQL only as bound parameters.
using Value = std::variant<std::nullptr_t, std::int64_t, double, std::string>;

/// A row of a result. NULL reads as 0 or as empty.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const { return std::string(view(column)); }
  std::string_view view(int column) const;  // until the next row

  /// The value in the type that SQLite stored. A blob is given in hexadecimal.
  Value value(int column) const;
  int columns() const;
  std::string name(int column) const;

 private:
  sqlite3_stmt* statement_;
};

struct ResultSet {
  std::vector<std::string> columns;
  std::vector<std::vector<Value>> rows;
};

class Connection {
 public:
  enum class Access { read, create };

  /// An empty path is a database in memory.
  Connection(std::string path, Access access);

  const std::string& path() const { return path_; }

  /// From now on the file's triggers never fire, and a statement that names one of its views fails. Temporary views
  /// still work. A file may have come from anyone.
  void disable_stored_code() const;

  /// One statement, which stays prepared; `visit` sees each row.
  void run(const std::string& sql, const std::vector<Value>& parameters = {},
           const std::function<void(const Row&)>& visit = {}) const;

  /// The first column of the last row, or 0.
  std::int64_t integer(const std::string& sql, const std::vector<Value>& parameters = {}) const;

  /// The number of rows that the last statement added.
  std::int64_t changes() const;

  /// Runs a user's statement. Throws std::invalid_argument unless the statement only reads, and gives rows. The user
  /// may
  /// name the file's own views, so this enables them again.
  ResultSet query(const std::string& sql) const;

  /// Any number of statements.
  void script(const std::string& sql) const;

  /// Commits all of `body` or none. Unless `access` is read, the write lock is taken first.
  void transaction(const std::function<void()>& body, Access access = Access::create) const;

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  void check(int result) const;
  void configure(int option, bool on) const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  mutable std::unordered_map<std::string, Statement> idle_;  // by their text; finalized before the handle closes
};

}  // namespace qtune::sqlite

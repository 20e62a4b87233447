#include "db/sqlite.h"

#include <sqlite3.h>

#include <filesystem>
#include <stdexcept>
#include <utility>

#include "text/format.h"

namespace qtune::sqlite {
namespace {

constexpr int kBusyTimeoutMs = 60'000;

struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::nullptr_t) const { return sqlite3_bind_null(statement, index); }
  int operator()(std::int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(const std::string& value) const {
    return sqlite3_bind_text64(statement, index, value.data(), value.size(), SQLITE_STATIC, SQLITE_UTF8);
  }
};

}  // namespace

std::int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Row::text(int column) const {
  const unsigned char* const bytes = sqlite3_column_text(statement_, column);
  return {bytes, bytes + sqlite3_column_bytes(statement_, column)};
}

Connection::Connection(std::string path, Access access) : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  // A reader asks for write access too: it may have to roll back what a killed writer left. SQLite falls back to
  // reading where that is all it may do. The path is made absolute so that "file:x" or ":memory:" names a file.
  const int flags = SQLITE_OPEN_READWRITE | (access == Access::create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* handle = nullptr;
  const int result =
      sqlite3_open_v2(path_.empty() ? ":memory:" : std::filesystem::absolute(path_).c_str(), &handle, flags, nullptr);
  handle_.reset(handle);
  check(result);
  check(sqlite3_busy_timeout(handle, kBusyTimeoutMs));
  script(access == Access::read ? "PRAGMA query_only = ON" : "PRAGMA foreign_keys = ON");
}

void Connection::run(const std::string& sql, const std::vector<Value>& parameters,
                     const std::function<void(const Row&)>& visit) const {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int index = 0;
  for (const Value& value : parameters) check(std::visit(Binder{statement, ++index}, value));
  int result = SQLITE_OK;
  while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
    if (visit) visit(Row(statement));
  }
  check(result);
}

std::int64_t Connection::integer(const std::string& sql, const std::vector<Value>& parameters) const {
  std::int64_t value = 0;
  run(sql, parameters, [&](const Row& row) { value = row.integer(0); });
  return value;
}

void Connection::script(const std::string& sql) const {
  check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::transaction(const std::function<void()>& body) const {
  script("BEGIN IMMEDIATE");
  try {
    body();
    script("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);  // fails only if SQLite already has
    throw;
  }
}

void Connection::check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_DONE) return;
  const auto message = [&](std::string_view cause, std::string_view remedy) {
    return text::format("history '{}' {} ({}); {}", path_, cause, sqlite3_errmsg(handle_.get()), remedy);
  };
  if (sqlite3_extended_errcode(handle_.get()) == SQLITE_READONLY_ROLLBACK) {
    throw std::runtime_error(message("was left in the middle of a write",
                                     "open it once with its journal beside it, in a folder that you can write"));
  }
  switch (result) {
    case SQLITE_NOTADB: throw std::invalid_argument(message("is not a qtune history", "give --db another file"));
    case SQLITE_ERROR:  // the statements are fixed, so a table or a column is missing
    case SQLITE_CORRUPT: throw std::invalid_argument(message("is damaged", "restore a copy, or give --db a new file"));
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
    case SQLITE_READONLY:
      throw std::runtime_error(message("or its folder is read-only or closed to you",
                                       "change the permissions, or give --db a file in a writable folder"));
    case SQLITE_FULL:
    case SQLITE_IOERR:
      throw std::runtime_error(
          message("is on a full or failing disk", "free some space and repeat the command, which resumes"));
    case SQLITE_BUSY: throw std::runtime_error(message("stayed locked", "close the program that is holding it"));
    default: throw std::runtime_error(message("cannot be used", "try a copy of it"));
  }
}

}  // namespace qtune::sqlite

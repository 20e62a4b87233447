#include "db/sqlite.h"

#include <sqlite3.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <new>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/format.h"

namespace qtune::sqlite {
namespace {

constexpr std::chrono::minutes kLongestWait(1);
constexpr std::size_t kMostCells = 50'000'000;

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

/// Whether this thread's last wait for a lock ended because the file system has none.
thread_local bool found_no_locks = false;

/// SQLite's own busy timeout, but for one thing: SQLite takes ENOLCK for a lock that another process holds, and would
/// wait its whole time on NFS without a lock daemon. Nonzero means try again.
int wait_for_lock(void*, int attempts) {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point start;
  found_no_locks = errno == ENOLCK;
  if (attempts == 0) start = Clock::now();
  if (found_no_locks || Clock::now() - start > kLongestWait) return 0;
  std::this_thread::sleep_for(std::chrono::milliseconds(std::min(1 + attempts * 4, 100)));
  return 1;
}

bool is_failure_to_lock(int extended_result) {
  return extended_result == SQLITE_IOERR_LOCK || extended_result == SQLITE_IOERR_RDLOCK ||
         extended_result == SQLITE_IOERR_UNLOCK || extended_result == SQLITE_IOERR_CHECKRESERVEDLOCK ||
         (extended_result == SQLITE_BUSY && found_no_locks);
}

}  // namespace

std::int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Row::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Row::view(int column) const {
  const unsigned char* const bytes = sqlite3_column_text(statement_, column);
  const std::size_t size = sqlite3_column_bytes(statement_, column);
  return {reinterpret_cast<const char*>(bytes), size};
}

Value Row::value(int column) const {
  switch (sqlite3_column_type(statement_, column)) {
    case SQLITE_NULL: return nullptr;
    case SQLITE_INTEGER: return integer(column);
    case SQLITE_FLOAT: return real(column);
    case SQLITE_TEXT: return text(column);
    default: break;
  }
  std::string digits;
  for (const char byte : view(column)) digits += text::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

int Row::columns() const { return sqlite3_column_count(statement_); }

std::string Row::name(int column) const { return sqlite3_column_name(statement_, column); }

Connection::Connection(std::string path, Access access) : path_(std::move(path)), handle_(nullptr, sqlite3_close_v2) {
  // A reader asks for write access too: it may have to roll back what a killed writer left. SQLite falls back to
  // reading where that is all it may do. The path is made absolute so that "file:x" or ":memory:" names a file.
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (access == Access::create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* handle = nullptr;
  const int result =
      sqlite3_open_v2(path_.empty() ? ":memory:" : std::filesystem::absolute(path_).c_str(), &handle, flags, nullptr);
  handle_.reset(handle);
  check(result);
  check(sqlite3_busy_handler(handle, wait_for_lock, nullptr));
  script(access == Access::read ? "PRAGMA query_only = ON" : "PRAGMA foreign_keys = ON");
}

void Connection::configure(int option, bool on) const {
  check(sqlite3_db_config(handle_.get(), option, on ? 1 : 0, nullptr));
}

void Connection::disable_stored_code() const {
  configure(SQLITE_DBCONFIG_ENABLE_TRIGGER, false);
  configure(SQLITE_DBCONFIG_ENABLE_VIEW, false);
  configure(SQLITE_DBCONFIG_TRUSTED_SCHEMA, false);
  configure(SQLITE_DBCONFIG_DEFENSIVE, true);
}

void Connection::run(const std::string& sql, const std::vector<Value>& parameters,
                     const std::function<void(const Row&)>& visit) const {
  // The statement is taken out of the cache while it runs. So `visit` may run the same SQL again, and an exception
  // finalizes the statement, which drops its lock.
  auto entry = idle_.extract(sql);
  if (!entry) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &prepared, nullptr));
    idle_.emplace(sql, Statement(prepared, sqlite3_finalize));
    entry = idle_.extract(sql);
  }
  sqlite3_stmt* const statement = entry.mapped().get();
  int index = 0;
  for (const Value& value : parameters) check(std::visit(Binder{statement, ++index}, value));
  int result = SQLITE_OK;
  while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
    if (visit) visit(Row(statement));
  }
  check(result);
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
  idle_.insert(std::move(entry));
}

std::int64_t Connection::integer(const std::string& sql, const std::vector<Value>& parameters) const {
  std::int64_t value = 0;
  run(sql, parameters, [&](const Row& row) { value = row.integer(0); });
  return value;
}

std::int64_t Connection::changes() const { return sqlite3_changes(handle_.get()); }

ResultSet Connection::query(const std::string& sql) const {
  const auto refuse = [](std::string_view cause) {
    throw std::invalid_argument(text::format("the query {}; docs/reference/queries.md lists the views", cause));
  };
  const auto check_query = [&](int result) {
    if (result == SQLITE_ERROR || result == SQLITE_TOOBIG || result == SQLITE_MISMATCH) {
      refuse(text::format("is refused by SQLite ({})", sqlite3_errmsg(handle_.get())));
    }
    check(result);
  };
  configure(SQLITE_DBCONFIG_ENABLE_VIEW, true);
  const char* rest = sql.c_str();
  const auto next_statement = [&] {
    sqlite3_stmt* prepared = nullptr;
    check_query(sqlite3_prepare_v2(handle_.get(), rest, -1, &prepared, &rest));
    return Statement(prepared, sqlite3_finalize);
  };
  const Statement statement = next_statement();
  if (!statement || next_statement()) refuse("must be one statement");
  const Row row(statement.get());
  if (sqlite3_stmt_readonly(statement.get()) == 0 || row.columns() == 0) refuse("may only read, as SELECT does");

  ResultSet table;
  for (int column = 0; column < row.columns(); ++column) table.columns.push_back(row.name(column));
  int result = SQLITE_OK;
  while ((result = sqlite3_step(statement.get())) == SQLITE_ROW) {
    if (table.rows.size() * table.columns.size() >= kMostCells) refuse("gives over 50 million values, so add a LIMIT");
    std::vector<Value>& values = table.rows.emplace_back();
    for (int column = 0; column < row.columns(); ++column) values.push_back(row.value(column));
  }
  check_query(result);
  return table;
}

void Connection::script(const std::string& sql) const {
  check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::transaction(const std::function<void()>& body, Access access) const {
  run(access == Access::read ? "BEGIN" : "BEGIN IMMEDIATE");
  try {
    body();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);  // fails only if already rolled back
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
  if (is_failure_to_lock(sqlite3_extended_errcode(handle_.get()))) {
    throw std::runtime_error(text::format(
        "history '{}' is on a file system that has no locks; keep it on a local disk, or mount that one with locks",
        path_));
  }
  switch (result) {
    case SQLITE_NOMEM: throw std::bad_alloc();
    case SQLITE_NOTADB: throw std::invalid_argument(message("is not a qtune history", "give --db another file"));
    case SQLITE_ERROR:  // the statements are fixed, so a table or a column is missing
    case SQLITE_CORRUPT: throw std::invalid_argument(message("is damaged", "restore a copy, or give --db a new file"));
    case SQLITE_CONSTRAINT: throw std::invalid_argument(message("refuses a row", "mend that row or leave it out"));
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

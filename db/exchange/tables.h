// The history's tables in the form in which they travel between files. Integer ids mean nothing in another file, so a
// row refers to its device, task and run by name, key and uid.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "db/exchange/exchange.h"

namespace qtune::exchange {

enum class ColumnType { text, integer, real, json };

struct Column {
  std::string_view name;
  ColumnType type = ColumnType::text;
};

struct Table {
  std::string_view name;
  std::string_view order;  // for ORDER BY: a total order that is the same in every file
  std::vector<Column> columns;
  bool holds_times = false;  // its rows are counted in an Intake

  /// The SELECT of all rows, without an ORDER BY.
  std::string select() const;
};

/// A table comes after the tables that it refers to.
std::span<const Table> tables();

/// Throws std::invalid_argument for a history with tables that this build would leave behind.
void require_known_schema(const History& history);

/// Adds rows of one table, within a transaction, and skips rows that the table already has.
class Inserter {
 public:
  Inserter(const Table& table, const sqlite::Connection& into, Intake& intake);

  void insert(const std::vector<sqlite::Value>& row) const;

 private:
  const Table& table_;
  const sqlite::Connection& into_;
  Intake& intake_;
  std::string sql_;
};

/// Runs `body` in one transaction, with a page cache large enough for a big import.
void in_bulk(const History& into, const std::function<void()>& body);

}  // namespace qtune::exchange

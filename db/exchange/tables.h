// The history's tables as they travel: a row names what it belongs to, and has none of one file's ids.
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
  std::string_view order;  // total, and the same in every file
  std::vector<Column> columns;
  bool holds_times = false;

  /// Without an ORDER BY.
  std::string select() const;
};

/// Each comes after those that it refers to.
std::span<const Table> tables();

/// Throws std::invalid_argument for a history with tables that this build would leave behind.
void require_known_schema(const History& history);

/// Adds rows of one table, within a transaction, passing over those that are there.
class Inserter {
 public:
  Inserter(const Table& table, const sqlite::Connection& into, Intake& intake);

  void operator()(const std::vector<sqlite::Value>& row) const;

 private:
  const Table& table_;
  const sqlite::Connection& into_;
  Intake& intake_;
  std::string sql_;
};

/// One transaction, with room for its pages in memory.
void in_bulk(const History& into, const std::function<void()>& body);

}  // namespace qtune::exchange

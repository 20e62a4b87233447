#include "db/exchange/tables.h"

namespace qtune {

Intake merge(History& into, const std::vector<History>& sources) {
  Intake intake;
  std::vector<sqlite::Value> values;
  const auto copy = [&](const History& source, const exchange::Table& table) {
    const exchange::Inserter inserter(table, into.connection(), intake);
    source.connection().run(table.select(), {}, [&](const sqlite::Row& row) {
      values.clear();
      for (int column = 0; column < row.columns(); ++column) values.push_back(row.value(column));
      inserter.insert(values);
    });
  };
  exchange::in_bulk(into, [&] {
    for (const History& source : sources) {
      exchange::require_known_schema(source);
      source.snapshot([&] {
        for (const exchange::Table& table : exchange::tables()) copy(source, table);
      });
    }
  });
  return intake;
}

}  // namespace qtune

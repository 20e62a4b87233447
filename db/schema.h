// The history's tables and versions. docs/reference/history.md describes each column.
#pragma once

#include "base/signature.h"
#include "db/sqlite.h"

namespace qtune {

inline constexpr int kSchemaVersion = 4;

/// The file's version. Reading a file never upgrades it.
std::int64_t schema_version(const sqlite::Connection& connection);

/// Whether the file has its tables yet: one that was created and never written has none. Throws
/// std::invalid_argument if it is something else, if it has code in a table's place, or if this build is too old to
/// read it.
bool check_readable(const sqlite::Connection& connection);

/// Makes an older file look current to a read-only connection. The connection gets this version's views, and the
/// columns and tables that the file lacks, as NULL or empty.
void present_as_current(const sqlite::Connection& connection);

/// Creates the tables, or brings older ones up to date. Throws as check_readable does, and for any newer schema.
void prepare_for_writing(const sqlite::Connection& connection);

}  // namespace qtune

// The kernel of a map. A work item is kItemPieces pieces, and a piece is a Row or, of a long row without reductions,
// kPieceSegments of its segments.
#pragma once

#include "templates/cpu/map/row.inc"

namespace qtune {

extern "C" void qtune_map(const Arguments* given, s64 begin, s64 end) {
  const Arguments args = *given;  // a local copy tells the compiler that no output overwrites it
  constexpr u32 kRowPieces = (kSegments + kPieceSegments - 1) / kPieceSegments;
  constexpr int kLastLanes = kAcross ? kLaneExtent % kLanes : 0;
  const u32 end_piece = min(end * kItemPieces, s64{kRows} * kRowPieces);
#pragma GCC unroll 1
  for (u32 piece = begin * kItemPieces; piece < end_piece; ++piece) {
    const u32 row = piece / kRowPieces;
    const s64 first_segment = piece % kRowPieces * kPieceSegments;
    const s64 end_segment = min(first_segment + kPieceSegments, kSegments);
    if constexpr (kLastLanes != 0) {
      constexpr u32 kLast = kLaneExtent / kLanes;
      if (row / kInnerRows % (kLast + 1) == kLast) {
        compute_row(args, Row<kLastLanes>{row, first_segment, end_segment});
        continue;
      }
    }
    compute_row(args, Row<kLanes>{row, first_segment, end_segment});
  }
}

}  // namespace qtune

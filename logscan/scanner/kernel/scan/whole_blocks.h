// Reads several small objects in one call, so that Python's lock changes hands once for them all.
#pragma once

#include "scan/scanner.h"

namespace logscan {

using FolderPairs = decltype(BlockSpec::folder_fields);

// Most members are a BlockSpec's. Blocks share their format, which takes longer to copy than a few lines do to read.
struct WholeBlock {
  int64_t number;
  std::string source;
  int64_t latest;
  const FormatSpec* format;
  std::string format_name;
  FolderPairs folder_fields;
  bool is_filtered;
  int64_t span_bytes;
  std::optional<std::vector<int64_t>> positions;
  bool is_cut;
  string_view bytes;
};

// Its rows, events and misfits, its first misfit, its spans, and the members of its `Damage`.
using BlockOutcome = std::tuple<int64_t, int64_t, int64_t, std::optional<Misfits::Place>, std::vector<TimeSpans::Row>,
                                decltype(Damage::oversized), bool>;

// It stops after a damaged block, whose problem must go out before any later row.
inline std::vector<BlockOutcome> read_whole_blocks(Scanner& scanner, std::vector<WholeBlock> blocks) {
  std::vector<BlockOutcome> outcomes;
  BlockSpec spec;
  const FormatSpec* format = nullptr;
  for (WholeBlock& block : blocks) {
    if (std::exchange(format, block.format) != block.format) {
      spec.format = *format;
      scanner.set_format(block.format_name);
    }
    spec.number = block.number;
    spec.source = std::move(block.source);
    spec.latest = block.latest;
    spec.folder_fields = std::move(block.folder_fields);
    spec.is_filtered = block.is_filtered;
    int64_t rows = scanner.rows();
    scanner.select(0, std::move(block.positions));
    scanner.learn_times(block.span_bytes);
    scanner.set_serial(0);
    scanner.begin(spec);
    scanner.feed(block.bytes);
    Damage damage = scanner.finish(block.is_cut);
    outcomes.emplace_back(scanner.rows() - rows, scanner.take_event_count(), scanner.take_misfit_count(),
                          scanner.first_misfit(), scanner.take_spans(), damage.oversized, damage.is_unfinished);
    if (damage.is_unfinished || !damage.oversized.empty()) break;
  }
  return outcomes;
}

}  // namespace logscan

// Searches an index block's column of text as it is stored, so that only the rows that may pass become an array.
// catalog/sidecar.py describes the column.
#pragma once

#include "formats/arrow_message.h"
#include "functions/array_functions.h"

namespace logscan {

class StoredTexts {
 public:
  StoredTexts(string_view bytes, uint32_t events) : message_(bytes), events_(events) {
    auto values = message_.node(kValues), codes = message_.node(kCodes);
    if (values.length != events || codes.length != events || values.nulls < 0 || values.nulls > events)
      throw UnknownMessage();
    is_coded_ = codes.nulls != events;
    count_ = is_coded_ ? events - values.nulls : events;
    offsets_ = message_.buffer(kOffsets, sizeof(int32_t) * (count_ + 1));
    int falls = offset(0) < 0;
    for (size_t value = 0; value < count_; ++value) falls |= offset(value + 1) < offset(value);
    if (falls) throw UnknownMessage();
    data_ = message_.buffer(kData, offset(count_));
  }

  // struct<row: int64, text: large_string>. The filter says nothing of an array's elements, so those may be kept too.
  Column passing(ByteFilter& filter, bool keeps_arrays) const {
    Column found(Column::Layout::kStruct);
    Column rows = Column::integers(), texts = Column::strings();
    if (std::vector<char> is_kept = values_kept(filter, keeps_arrays); !is_kept.empty()) {
      bool has_nulls = message_.node(is_coded_ ? kCodes : kValues).nulls != 0;
      auto validity = has_nulls ? message_.buffer(is_coded_ ? kCodeValidity : kValidity, (events_ + 7) / 8) : nullptr;
      auto codes = is_coded_ ? message_.buffer(kCodeData, sizeof(uint16_t) * events_) : nullptr;
      for (size_t row = 0; row < events_; ++row) {
        if (validity && !(validity[row / 8] >> (row % 8) & 1)) continue;
        size_t value = codes ? load_at<uint16_t>(&codes[sizeof(uint16_t) * row]) : row;
        if (value >= count_) throw UnknownMessage();
        if (!is_kept[value]) continue;
        rows.add<int64_t>(row);
        texts.data.append(text(value));
        texts.end_string();
      }
    }
    found.length = rows.length;
    found.children.push_back(std::move(rows));
    found.children.push_back(std::move(texts));
    return found;
  }

 private:
  enum Nodes { kValues, kCodes };
  enum Buffers { kValidity, kOffsets, kData, kCodeValidity, kCodeData };

  int32_t offset(size_t value) const { return load_at<int32_t>(&offsets_[sizeof(int32_t) * value]); }
  string_view text(size_t value) const { return between(data_.get() + offset(value), data_.get() + offset(value + 1)); }

  // A flag for each value, or nothing if none is kept.
  std::vector<char> values_kept(ByteFilter& filter, bool keeps_arrays) const {
    std::vector<char> is_kept;
    auto keep = [&](size_t value) {
      is_kept.resize(count_);
      is_kept[value] = true;
    };
    const void* buffers[] = {nullptr, offsets_.get(), data_.get()};
    ArrowArray values{};
    values.length = static_cast<int64_t>(count_);
    values.buffers = buffers;
    Column hits = rows_passing<int32_t>(filter, values);
    for (int64_t hit = 0; hit < hits.length; ++hit) keep(load_at<int64_t>(hits.values.data() + sizeof(int64_t) * hit));
    for (size_t value = 0; keeps_arrays && value < count_; ++value) {
      if (string_view each = text(value); !each.empty() && each[0] == '[') keep(value);
    }
    return is_kept;
  }

  ArrowMessage message_;
  size_t events_, count_;  // With codes, the values are the distinct ones.
  bool is_coded_;
  std::unique_ptr<char[]> offsets_, data_;
};

// Nothing if the bytes are not understood.
inline std::optional<Column> stored_texts_passing(ByteFilter& filter, string_view bytes, uint32_t events,
                                                  bool keeps_arrays) {
  try {
    return StoredTexts(bytes, events).passing(filter, keeps_arrays);
  } catch (const UnknownMessage&) {
    return std::nullopt;
  }
}

}  // namespace logscan

// One record batch in Arrow's IPC format, whose LZ4 buffers are decompressed only as they are asked for.
#pragma once

#include <memory>

#include "lz4_frame.h"

namespace logscan {

// The bytes are damaged, or use a part of the format that only Arrow's own reader knows.
struct UnknownMessage {};

class ArrowMessage {
 public:
  struct Node {
    int64_t length, nulls;
  };

  explicit ArrowMessage(string_view bytes) : bytes_(bytes) {
    if (at<uint32_t>(0) != kContinuation) throw UnknownMessage();
    body_ = size_t{8} + at<uint32_t>(4);
    size_t message = followed(8);
    if (at<uint8_t>(member(message, kHeaderType)) != kRecordBatch) throw UnknownMessage();
    size_t batch = followed(member(message, kHeader)), compression = followed(member(batch, kCompression));
    if (size_t codec = member_if_any(compression, kCodec); codec && at<uint8_t>(codec) != kLz4) throw UnknownMessage();
    nodes_ = followed(member(batch, kNodes));
    buffers_ = followed(member(batch, kBuffers));
  }

  Node node(size_t number) const { return element<Node>(nodes_, number); }

  // A buffer, which must have at least so many bytes.
  std::unique_ptr<char[]> buffer(size_t number, size_t least_size) const {
    auto [start, stored] = element<Extent>(buffers_, number);
    if (!stored && !least_size) return std::make_unique<char[]>(1);
    if (start > bytes_.size() || stored < 8) throw UnknownMessage();
    auto size = at<uint64_t>(body_ + start);
    string_view frame = bytes_.substr(body_ + start + 8, stored - 8);
    if (size < least_size || size > kMostExpansion * frame.size()) throw UnknownMessage();
    std::unique_ptr<char[]> out(new char[size]);
    if (!Lz4Frame::decompress(frame, out.get(), size)) throw UnknownMessage();
    return out;
  }

 private:
  struct Extent {
    uint64_t start, size;
  };

  static constexpr uint32_t kContinuation = 0xFFFFFFFF;
  static constexpr size_t kMostExpansion = 255;
  // The places of members in the tables of Arrow's Message.fbs, and the values of its enums.
  static constexpr size_t kHeaderType = 1, kHeader = 2, kNodes = 1, kBuffers = 2, kCompression = 3, kCodec = 0;
  static constexpr uint8_t kRecordBatch = 3, kLz4 = 0;

  template <class T>
  T at(size_t position) const {
    if (position > bytes_.size() || bytes_.size() - position < sizeof(T)) throw UnknownMessage();
    return load_at<T>(bytes_.data() + position);
  }

  // The metadata is a FlatBuffer. A table starts with the way to its list of members, and a vector with its length.
  size_t followed(size_t position) const { return position + at<uint32_t>(position); }

  size_t member_if_any(size_t table, size_t place) const {
    size_t members = table - at<int32_t>(table), entry = 4 + 2 * place;
    size_t offset = entry < at<uint16_t>(members) ? at<uint16_t>(members + entry) : 0;
    return offset ? table + offset : 0;
  }

  size_t member(size_t table, size_t place) const {
    if (size_t position = member_if_any(table, place)) return position;
    throw UnknownMessage();
  }

  template <class T>
  T element(size_t vector, size_t number) const {
    if (number >= at<uint32_t>(vector)) throw UnknownMessage();
    return at<T>(vector + 4 + number * sizeof(T));
  }

  string_view bytes_;
  size_t body_, nodes_, buffers_;
};

}  // namespace logscan

// Finds the named fields in one event, and stops as soon as all of them are settled.
//
// The names form a graph. A node is a prefix of some name's parts, and an edge is a key that leads from one prefix
// to a longer one: `a.b` is reached by the key "a.b", or by "a" and then "b".
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "formats/format.h"
#include "formats/key_order.h"

namespace logscan {

struct NamePart {
  NamePart() = default;
  NamePart(string_view text, bool exact, bool is_athena = false)
      : text(text), exact(exact), is_athena(is_athena) {}

  std::string text;
  bool exact = false;      // its letter case must match
  bool is_athena = false;  // `_` in it also matches `-`

  bool operator<(const NamePart& other) const {
    return std::tie(text, exact, is_athena) < std::tie(other.text, other.exact, other.is_athena);
  }
};
using FieldName = std::vector<NamePart>;

class FieldFinder {
 public:
  static constexpr size_t kMaxSpellings = 8;

  struct Field {
    enum class Match : uint8_t { kNone, kFolded, kExact } match = Match::kNone;
    bool is_required = false, is_optional = false;  // it is both if it was added both ways
    Value value;
    bool is_found() const { return match != Match::kNone; }
    bool present() const { return is_found() && !value.is_null(); }

    std::string name, folded_spelling;
    bool seen_exact = false;
    bool seen_in_event = false, seen_in_more = false;  // by `find`, and by `find_more`
    std::set<std::string> other_spellings;
    std::string usual_spelling;
  };

  FieldFinder() : nodes_(1) {}

  static std::string join(const FieldName& name, size_t first, size_t last) {
    std::string key = name[first].text;
    for (size_t i = first + 1; i <= last; ++i) key.append(".").append(name[i].text);
    return key;
  }

  // Returns the index of the name's field. Add every name before the first `find`.
  size_t add(const FieldName& name) {
    size_t index = field_for(name);
    if (!std::exchange(fields_[index].is_required, true)) ++required_;
    return index;
  }

  // Adds a field for whose sake alone no event is read on, and whose spellings are not noted.
  size_t add_optional(const FieldName& name) {
    size_t index = field_for(name);
    fields_[index].is_optional = has_optional_ = true;
    return index;
  }

  // Lets a top-level key stand for a name of one part, in the formats whose names start so.
  void add_alias(const NamePart& name, const std::string& format, const std::string& key) {
    Edge edge{key, std::vector<bool>(key.size()), nodes_[0].children.at(name)};
    edge.is_alias = true;
    edge.format = format;
    insert_edge(nodes_[0], edge);
  }

  // `name` is the format that the events were first read in.
  void set_format(string_view name) { format_ = name.substr(name.rfind('+') + 1); }

  // Gives each field its value, which points into the event, or into this finder, until the next call.
  // The first `pinned` members win over later ones even if those have the exact spelling.
  void find(string_view event, size_t pinned = 0) {
    if (fields_.empty() || !(required_ || watching_)) return;
    find(event, pinned, [](string_view) -> const char* { return nullptr; });
  }

  // As above, and reads on for optional fields. When all others are settled, `look_ahead(unread)` gives null to end
  // the walk, or else a position. It is asked again once that is passed, or a key that leads to a field.
  template <class LookAhead>
  LOGSCAN_INLINE void find(string_view event, size_t pinned, LookAhead look_ahead) {
    start_event(pinned);
    string_view object = without_leading_space(event);
    if (!walk(nodes_[0], object, nullptr, look_ahead)) {
      Value line{Kind::kString, false, event};
      for_each_edge(nodes_[0], "message", ++visits_, nullptr,
                    [&](Node& node, const Route& route) { settle(node, line, route); });
    }
    for (size_t index : found_) {
      fields_[index].seen_in_event = true;
      note_spelling(fields_[index]);
    }
  }

  // Whether the last event may lack a field, or else has to be read whole.
  bool wants_more() const { return unsettled_ != 0; }

  // Looks in another object for the fields that the last event did not have. Its values last as long as the event's.
  void find_more(string_view object) {
    size_t own = found_.size();
    for (size_t index : found_) {
      Field& field = fields_[index];
      if (std::exchange(field.match, Field::Match::kExact) == Field::Match::kFolded && field.is_required) --unsettled_;
    }
    if (!unsettled_) return;
    pinned_ = 0;
    auto look_ahead = [](string_view) -> const char* { return nullptr; };
    walk(nodes_[0], object, nullptr, look_ahead);
    for (size_t i = own; i < found_.size(); ++i) {
      Field& field = fields_[found_[i]];
      field.seen_in_more = true;
      note_spelling(field);
    }
  }

  // As `find`, for names of one part.
  void find_among(const Members& members) {
    start_event(0);
    uint64_t visit = ++visits_;
    for (const auto& member : members) {
      for_each_edge(nodes_[0], member.first, visit, nullptr,
                    [&](Node& node, const Route& route) { settle(node, member.second, route); });
    }
    for (size_t index : found_) note_spelling(fields_[index]);
  }

  // Whether some name's way through the last event may have led into an array of objects, where it stopped.
  bool has_met_array() const { return has_met_array_; }

  bool has_found_optional() const { return has_found_optional_; }
  // The least index of a field that the event has so far, which must have one.
  size_t first_found() const { return *std::min_element(found_.begin(), found_.end()); }

  // Whether a top-level key could lead to any field.
  bool could_match(string_view key) const { return has_edge(nodes_[0], key); }

  const std::vector<Field>& fields() const { return fields_; }

  // From now on every event is read to its end, and each key is compared with the spelling that it had first. Where
  // all agree, any name that matches that spelling has the same value, so an index needs only one column.
  void watch_spellings() { watching_ = true; }
  bool is_unusual() const { return is_unusual_; }

  void forget_spellings() {
    for (Field& field : fields_) {
      field.seen_exact = field.seen_in_event = field.seen_in_more = false;
      field.other_spellings.clear();
      field.usual_spelling.clear();
    }
    if (!watching_) return;
    for (Node& node : nodes_) {
      for (auto& bucket : node.buckets) {
        for (Edge& edge : bucket) edge.usual_spelling.clear();
      }
    }
  }

 private:
  struct Edge {
    std::string key;
    std::vector<bool> case_matters;  // for each byte of the key
    size_t target;
    // Of a repeated key the first wins, so in one visit to an object an edge is taken once in each manner.
    uint64_t exact_visit = 0, folded_visit = 0;
    std::string usual_spelling = {};
    bool takes_hyphens = false;  // for its underscores
    bool is_alias = false;
    std::string format = {};  // where an alias holds
  };

  struct Node {
    int field = -1;
    std::map<FieldName::value_type, size_t> children;
    uint64_t key_sizes = 0;  // a bit for each size, which turns most keys away before they are hashed
    size_t edge_count = 0;
    std::vector<std::vector<Edge>> buckets;
    std::optional<KeyOrder> order;
    uint64_t role_visit = 0;  // the last visit in which it was reached by a key's role, and so by no edge
  };

  // The keys that led to a value, innermost first.
  struct Route {
    string_view key;
    bool exact;
    const Route* outer;
  };

  LOGSCAN_INLINE void start_event(size_t pinned) {
    pinned_ = pinned;
    for (size_t index : found_) fields_[index].match = Field::Match::kNone;
    found_.clear();
    has_found_optional_ = has_met_array_ = false;
    unsettled_ = required_;
    if (watching_) ++unsettled_;  // so that it never comes to 0, which would end the walk
    scratch_used_ = 0;
    is_unusual_ = false;
  }

  static uint64_t size_bit(string_view key) { return uint64_t{1} << (key.size() & 63); }

  static size_t hash_folded(string_view key) {
    // Names mostly differ in their size or near their ends, and a loop over a key would cost more than a collision.
    size_t size = key.size();
    auto at = [&](size_t index) { return static_cast<size_t>(byte(key[index] == '-' ? '_' : key[index]) | 0x20); };
    if (size < 2) return size ? at(0) : 0;
    return size * 31 + at(0) * 1187 + at(size / 2) * 269 + at(size - 2) * 33 + at(size - 1);
  }

  size_t field_for(const FieldName& name) {
    if (name.empty()) throw std::invalid_argument("a field's name has no parts");
    std::vector<size_t> ancestors{0};
    for (size_t last = 0; last < name.size(); ++last) {
      auto [child, is_new] = nodes_[ancestors.back()].children.try_emplace(name[last], nodes_.size());
      size_t target = child->second;
      if (is_new) {
        nodes_.emplace_back();
        for (size_t first = 0; first <= last; ++first) add_edge(ancestors[first], name, first, last, target);
      }
      ancestors.push_back(target);
    }
    Node& node = nodes_[ancestors.back()];
    if (node.field < 0) {
      node.field = static_cast<int>(fields_.size());
      fields_.emplace_back().name = join(name, 0, name.size() - 1);
    }
    return node.field;
  }

  void add_edge(size_t source, const FieldName& name, size_t first, size_t last, size_t target) {
    Edge edge{join(name, first, last), {}, target};
    for (size_t i = first; i <= last; ++i) {
      edge.case_matters.insert(edge.case_matters.end(), name[i].text.size() + 1, name[i].exact);
    }
    edge.takes_hyphens = name[last].is_athena && edge.key.find('_') != std::string::npos;
    if (edge.key.find(kReplacement) != std::string::npos) repair_keys_ = true;
    insert_edge(nodes_[source], edge);
  }

  static void insert_edge(Node& node, Edge& edge) {
    node.order.emplace();
    node.key_sizes |= size_bit(edge.key);
    auto insert = [&](Edge& e) {
      node.buckets[hash_folded(e.key) & (node.buckets.size() - 1)].push_back(std::move(e));
    };
    ++node.edge_count;
    if (node.edge_count * 4 > node.buckets.size()) {
      size_t size = std::max<size_t>(16, node.buckets.size() * 2);
      for (auto& bucket : std::exchange(node.buckets, std::vector<std::vector<Edge>>(size))) {
        for (Edge& old : bucket) insert(old);
      }
    }
    insert(edge);
  }

  bool has_edge(const Node& node, string_view key) const {
    if (!(node.key_sizes & size_bit(key))) return repair_keys_;
    const auto& bucket = node.buckets[hash_folded(key) & (node.buckets.size() - 1)];
    return repair_keys_ ||
           std::any_of(bucket.begin(), bucket.end(), [&](const Edge& e) { return is_alike(e, key); });
  }

  static bool is_alike(const Edge& edge, string_view key) {
    if (!edge.takes_hyphens) return equal_folded(edge.key, key);
    return std::equal(edge.key.begin(), edge.key.end(), key.begin(), key.end(),
                      [](char own, char other) { return fold(own) == fold(other) || (own == '_' && other == '-'); });
  }

  bool matches_folded(const Edge& edge, string_view key) const {
    if (!is_alike(edge, key)) return false;
    if (edge.is_alias) return starts_with(format_, edge.format);
    for (size_t i = 0; i < key.size(); ++i) {
      if (edge.key[i] != key[i] && edge.case_matters[i]) return false;
    }
    return true;
  }

  template <class Take>
  LOGSCAN_INLINE void for_each_edge(Node& node, string_view key, uint64_t visit, const Route* outer, Take take) {
    if (!(node.key_sizes & size_bit(key))) return;
    for (Edge& edge : node.buckets[hash_folded(key) & (node.buckets.size() - 1)]) {
      bool exact = equal_short(edge.key, key) && !edge.is_alias;
      if (!exact && !matches_folded(edge, key)) continue;
      if (watching_) compare_spelling(edge.usual_spelling, key);
      uint64_t& last_visit = exact ? edge.exact_visit : edge.folded_visit;
      if (last_visit == visit || (exact && nodes_[edge.target].role_visit == visit)) continue;
      last_visit = visit;
      take(nodes_[edge.target], Route{key, outer ? exact && outer->exact : exact || pinned_, outer});
    }
  }

  // A key's role is the node that it leads to, if there is just one, and the key is its exact spelling.
  int32_t role_of(const Node& node, string_view key) const {
    if (!has_edge(node, key)) return KeyOrder::kUnwanted;
    if (repair_keys_ || watching_) return KeyOrder::kAny;
    const Edge* only = nullptr;
    for (const Edge& edge : node.buckets[hash_folded(key) & (node.buckets.size() - 1)]) {
      if (!is_alike(edge, key)) continue;
      if (only || edge.is_alias || edge.key != key) return KeyOrder::kAny;
      only = &edge;
    }
    return static_cast<int32_t>(only->target);
  }

  // Returns whether `text` opens a JSON object. It recurses once for each part of a name, not for the data's depth.
  template <class LookAhead>
  bool walk(Node& node, string_view text, const Route* outer, LookAhead& look_ahead) {
    if (text.empty() || text[0] != '{') return false;
    Cursor members(text);
    KeyOrder& order = *node.order;
    KeyOrder::Step step;
    auto role = [&](string_view key) { return role_of(node, key); };
    if (!order.next(members, step, role)) return opens_object(text);
    uint64_t visit = ++visits_;
    const char* ask_at = end_of(text);
    do {
      Value value;
      bool is_taken = step.role != KeyOrder::kUnwanted;
      if (step.role == KeyOrder::kAny || pinned_ || (is_taken && may_enter(nodes_[step.role], members.rest(), visit))) {
        auto [after, has_edge] = read_member(node, step.key, members.rest(), visit, outer, look_ahead);
        members.skip_to(after);
        is_taken = has_edge;
      } else if (!members.read(value)) {
        break;
      } else if (is_taken) {
        settle(nodes_[step.role], value, Route{step.key.raw, !outer || outer->exact, outer});
      }
      if (unsettled_) continue;
      if (!has_optional_) break;
      if (!outer && (is_taken || members.rest().data() > ask_at) && !(ask_at = look_ahead(members.rest()))) break;
    } while (order.next(members, step, role));
    return true;
  }

  // Whether a longer name may go on into the value that starts `rest`. If not, a repeat of its key must not either.
  LOGSCAN_INLINE static bool may_enter(Node& target, string_view rest, uint64_t visit) {
    if (!target.edge_count) return false;
    if (may_hold_members(rest)) return true;
    target.role_visit = visit;
    return false;
  }

  // Reads any member, whose value starts `rest`. Gives the place after it, and whether its key led anywhere.
  template <class LookAhead>
  __attribute__((noinline)) std::pair<const char*, bool> read_member(Node& node, Value key, string_view rest,
                                                                     uint64_t visit, const Route* outer,
                                                                     LookAhead& look_ahead) {
    Cursor member(rest);
    Value value;
    size_t scratch_before = scratch_used_;
    bool taken = false;
    // The end of an object is not looked for while all that is wanted may lie inside it.
    bool is_unread = !rest.empty() && rest[0] == '{';
    bool ended = !is_unread && member.read(value);
    string_view name = key.raw;
    if (key.escaped || repair_keys_) name = key.text(new_scratch());
    for_each_edge(node, name, visit, outer, [&](Node& target, const Route& route) {
      taken = true;
      if (target.field >= 0 && std::exchange(is_unread, false)) ended = member.read(value);
      if (ended) settle(target, value, route);
      if (!target.edge_count) return;
      if (ended && may_list_objects(value)) has_met_array_ = true;
      // An object that is cut still has the members that ended before the cut.
      string_view inner = rest;
      if (ended && value.kind == Kind::kString) inner = object_in_string(value, new_scratch());
      walk(target, inner, &route, look_ahead);
    });
    if (pinned_ && !outer) --pinned_;
    if (!taken) scratch_used_ = scratch_before;
    if (is_unread && (unsettled_ || has_optional_)) member.read(value);
    return {member.rest().data(), taken};
  }

  // The exact spelling wins, so a match that ignored case holds only until an exact one turns up.
  LOGSCAN_INLINE void settle(const Node& node, const Value& value, const Route& route) {
    if (node.field < 0) return;
    Field& field = fields_[node.field];
    if (watching_) compare_spelling(field.usual_spelling, route);
    Field::Match match = route.exact ? Field::Match::kExact : Field::Match::kFolded;
    if (match <= field.match) return;
    if (field.match == Field::Match::kNone) found_.push_back(node.field);
    field.match = match;
    field.value = value;
    if (field.is_optional) has_found_optional_ = true;
    if (!field.is_required) return;
    if (route.exact) {
      --unsettled_;
    } else {
      field.folded_spelling.clear();
      spell(route, field.folded_spelling);
    }
  }

  static void spell(const Route& route, std::string& out) {
    if (route.outer) {
      spell(*route.outer, out);
      out.push_back('.');
    }
    out.append(route.key);
  }

  void compare_spelling(std::string& usual, string_view spelling) {
    if (usual.empty()) usual = spelling;
    if (usual != spelling) is_unusual_ = true;
  }
  void compare_spelling(std::string& usual, const Route& route) {
    if (!route.outer) return compare_spelling(usual, route.key);
    spelt_.clear();
    spell(route, spelt_);
    compare_spelling(usual, spelt_);
  }

  static void note_spelling(Field& field) {
    if (!field.is_required) return;
    if (field.match == Field::Match::kExact) field.seen_exact = true;
    if (field.match != Field::Match::kFolded || field.other_spellings.size() == kMaxSpellings) return;
    if (field.other_spellings.empty() || !equal_short(*field.other_spellings.begin(), field.folded_spelling)) {
      field.other_spellings.insert(field.folded_spelling);
    }
  }

  Buffer& new_scratch() {
    if (scratch_used_ == scratch_.size()) scratch_.emplace_back();
    return scratch_[scratch_used_++];
  }

  std::vector<Node> nodes_;
  std::vector<Field> fields_;
  std::vector<size_t> found_;  // the fields that this event has
  size_t required_ = 0;
  bool has_optional_ = false, has_found_optional_ = false, has_met_array_ = false;
  std::deque<Buffer> scratch_;  // unescaped strings that this event's values point into
  size_t scratch_used_ = 0, unsettled_ = 0, pinned_ = 0;
  uint64_t visits_ = 0;
  bool watching_ = false, is_unusual_ = false;
  std::string spelt_, format_;
  bool repair_keys_ = false;  // a name holds U+FFFD, so it may match a key that is not UTF-8
};

}  // namespace logscan

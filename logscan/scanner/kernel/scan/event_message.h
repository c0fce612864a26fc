// Finds what an event says: its message or, if it has none, an outline made of its fields.
#pragma once

#include "scan/fields.h"

namespace logscan {

class EventMessage {
 public:
  bool could_match(string_view key) const { return finder_.could_match(key); }

  // The event's fields are `json`, with its `pinned` members. What is found lasts until the next call.
  LOGSCAN_INLINE void read(const Event& event, string_view json, size_t pinned) {
    outline_.truncate(0);
    message_ = {Kind::kString, false, json};
    if (event.is_extended_text) {
      read_extended(event, json, pinned);
    } else if (opens_object(without_leading_space(json))) {
      read_fields(event, json, pinned);
    }
  }

  // The whole line stands in for a message that is missing.
  const Value& message() const { return message_; }
  // Such as `GET /orders/<*> 200`. It is empty if there is a message, or nothing to make it of.
  string_view outline() const { return outline_; }

 private:
  using Fields = std::vector<size_t>;
  static constexpr size_t kRouteSegments = 3, kMaxPartBytes = 100;

  Fields add(string_view spaced, bool minds_case = false) {
    Fields fields;
    FieldName name;
    for (size_t start = 0, end; start < spaced.size(); start = end + 1) {
      end = std::min(spaced.find_first_of(". ", start), spaced.size());
      name.emplace_back(spaced.substr(start, end - start), minds_case);
      if (end == spaced.size() || spaced[end] == ' ') fields.push_back(finder_.add_optional(std::exchange(name, {})));
    }
    return fields;
  }

  const Value* value_of(size_t index) const {
    const auto& field = finder_.fields()[index];
    const Value& value = field.value;
    bool is_text = field.present() && value.kind != Kind::kObject && value.kind != Kind::kArray;
    return is_text && !value.raw.empty() && value.raw != "-" ? &value : nullptr;
  }

  LOGSCAN_INLINE const Value* first_of(const Fields& fields) const {
    for (size_t index : fields) {
      if (const Value* value = value_of(index)) return value;
    }
    return nullptr;
  }

  const Value* find_message(string_view json, size_t pinned) {
    finder_.find(json, pinned, [&](string_view unread) { return first_of(usual_) ? nullptr : end_of(unread); });
    const Value* message = first_of(usual_);
    return message ? message : first_of(others_);
  }

  // Its `message` would be its line, and may have been left out.
  void read_extended(const Event& event, string_view json, size_t pinned) {
    message_.raw = event.payload();
    if (event.has_only_header && !pinned && !event.payload_start) return;
    finder_.find(json, pinned, [](string_view unread) { return end_of(unread); });
    if (!finder_.has_found_optional()) return;
    if (const Value* own = value_of(usual_[0])) {
      message_ = *own;
    } else {
      write_request();
    }
  }

  void read_fields(const Event& event, string_view json, size_t pinned) {
    const Value* message = find_message(json, pinned);
    message_ = message ? *message : Value{Kind::kString, false, event.payload()};
    if (message && starts_with(message->raw, "{")) {
      // An envelope's message may be a JSON event with one of its own.
      inner_.truncate(0);
      message->append_to(inner_);
      message = find_message(inner_, 0);
      message_ = message ? *message : Value{Kind::kString, false, inner_};
    }
    // An access line among other text has itself for its message.
    bool is_request = message && !event.names_are_in_line && first_of(methods_) && message->raw == event.payload();
    if (message && !is_request) return;
    if (write_request()) return;
    if (const Value* weak = first_of(weak_)) {
      message_ = *weak;
      return;
    }
    for (size_t index : kinds_) write_part(text_of(value_of(index)));
  }

  string_view text_of(const Value* value) { return value ? value->text(scratch_) : ""; }

  void write_part(string_view text) {
    if (text.empty() || text.size() > kMaxPartBytes) return;
    if (outline_.size()) outline_.push_back(' ');
    outline_.append(text);
  }

  bool write_request() {
    const Value *method = first_of(methods_), *path = first_of(paths_);
    if (path && (method || (first_of(statuses_) && !first_of(request_lines_)))) {
      write_part(text_of(method));
      write_route(text_of(path));
    } else {
      string_view line = text_of(first_of(request_lines_));
      size_t space = line.find(' ');
      if (space == string_view::npos || line.find(" HTTP/") == string_view::npos) return false;
      write_part(line.substr(0, space));
      write_route(line.substr(space + 1));
    }
    write_part(text_of(first_of(statuses_)));
    return true;
  }

  // A URL's path, down to the first segment that is an id or a file, or that lies too deep. What the rest
  // asked for follows, if the event names that apart.
  void write_route(string_view url) {
    url = url.substr(0, url.find_first_of("?# "));
    if (size_t host = url.find("://"); host != string_view::npos) {
      url.remove_prefix(std::min(url.find('/', host + 3), url.size()));
    }
    if (starts_with(url, "/")) url.remove_prefix(1);
    outline_.append(outline_.size() ? " /" : "/");
    for (size_t depth = 0; !url.empty(); ++depth) {
      string_view segment = url.substr(0, url.find('/'));
      url.remove_prefix(std::min(segment.size() + 1, url.size()));
      bool is_version = segment.size() == 2 && segment[0] == 'v' && is_digit(segment[1]);
      bool is_word = std::none_of(segment.begin(), segment.end(), [&](char c) {
        return is_digit(c) || c == '%' || c == '@' || (c == '.' && depth);
      });
      if (depth) outline_.push_back('/');
      if (depth == kRouteSegments || segment.size() > kMaxPartBytes || !(is_word || is_version)) {
        outline_.append("<*>");
        for (size_t index : resources_) write_part(text_of(value_of(index)));
        return;
      }
      outline_.append(segment);
    }
  }

  // Each list is in order of preference.
  FieldFinder finder_;
  Fields usual_ = add("msg message");
  Fields others_ = add(
      "@mt @m @message short_message textPayload jsonPayload.message jsonPayload.msg fields.message record.message "
      "message.message message.msg log.message event_message log_message log");
  // These have other uses in a record of a request.
  Fields weak_ = [this] {
    Fields fields = add("body content text event error.message error");
    fields.push_back(add("M", true)[0]);
    return fields;
  }();
  Fields methods_ = add(
      "method request_method http_method cs-method cs_method verb request.method http.request.method "
      "httpRequest.requestMethod httpRequest.httpMethod ClientRequestMethod RequestMethod");
  Fields paths_ = add(
      "path uri request_uri url cs-uri-stem cs_uri_stem requestURI request.uri url.path httpRequest.requestUrl "
      "httpRequest.uri ClientRequestURI RequestPath");
  Fields resources_ = add("objectRef.resource objectRef.subresource");
  Fields request_lines_ = add("request request_uri request_line");
  Fields statuses_ = add(
      "status status_code elb_status_code sc-status sc_status http_status statusCode response_code responseStatus.code "
      "http.response.status_code httpRequest.status EdgeResponseStatus DownstreamStatus response action");
  Fields kinds_ = add("eventSource eventName errorCode event_type eventType operation action proto service conn_state");
  Value message_;
  Buffer outline_, inner_, scratch_;
};

}  // namespace logscan

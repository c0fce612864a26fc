// The kinds of column that a scan can ask for.
#pragma once

#include "arrow.h"
#include "scan/children.h"
#include "scan/fields.h"

namespace logscan {

// What a column holds for each event. Extractor::add writes each form.
enum class Form {
  kText,
  kNumber,
  kMember,
  kUnnested,
  kLine,
  kPlainLine,
  kEvent,
  kWords,
  kTerms,
  kTime,
  kNanos,
  kSource,
  kBlock,
  kPosition,
  kRecord,
  kAllWords,
  kVariant,
  kFormat,
  kHasTextFields,
  kTextFields,
  kLevel,
  kSerial,
  kCandidate,
  kMessage,
  kOutline,
  kElements,
  kInWords,
  kInLine,
  kLevelHint
};

// A column's form and field. The name matters only to the text, number, member, elements and unnested forms.
using ColumnSpec = std::pair<Form, FieldName>;

inline bool is_named(Form form) {
  return form == Form::kText || form == Form::kNumber || form == Form::kMember || form == Form::kElements ||
         form == Form::kUnnested;
}

inline Column empty_column(Form form) {
  if (form == Form::kNumber) return Column::numbers();
  if (form == Form::kUnnested) return lists_of_string_lists();
  bool is_integer = form == Form::kTime || form == Form::kNanos || form == Form::kBlock || form == Form::kPosition ||
                    form == Form::kHasTextFields || form == Form::kSerial || form == Form::kCandidate ||
                    form == Form::kInWords || form == Form::kInLine;
  return is_integer ? Column::integers() : Column::strings();
}

}  // namespace logscan

#pragma once

#include <memory>
#include <string_view>

#include "ir/model.h"

namespace regraft::tf {

/// The GraphDef that a model was read from. An input's record is its `declaration_source`, and a constant's
/// its `data_source`.
class FileState : public FormatState {
 public:
  std::shared_ptr<const MappedFile> file;
  std::string_view contents;
  int64_t producer_version = 0;

  /// The type that a Placeholder's record declares.
  Type input_type(std::string_view record) const;
};

}  // namespace regraft::tf

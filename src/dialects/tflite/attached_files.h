#pragma once

#include <memory>

#include "support/output_file.h"

namespace regraft::tfl {

/// Labels and vocabularies come as a zip archive at the end of a model. This appends that of `model`, if it has one.
void copy_attached_files(const std::shared_ptr<const MappedFile>& model, OutputFile& file);

}  // namespace regraft::tfl

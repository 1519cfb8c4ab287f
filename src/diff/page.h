#pragma once

#include <string>
#include <string_view>

namespace regraft::diff {

/// The files of src/diff/page and the layout library as one HTML page, with "@DATA@" where its data goes.
/// Empty if the build found no layout library.
std::string_view page_template();

/// Throws the `Error` that `write_page` would for a build without pages or a path that cannot be written.
void check_page_destination(const std::string& path);

/// Writes a page that needs no other file. `json` is what src/diff/page/shell.js describes.
void write_page(const std::string& path, std::string_view json);

}  // namespace regraft::diff

#include "dialects/common/foreign_files.h"

#include <algorithm>

namespace regraft {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view what;
};

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the model with 'git lfs pull'"},
    {4, "TFL3", "a TFLite model"},
    {4, "ORTM", "a model in ONNX Runtime's own format"},
    {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint"},
    {0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint"},
    {0, "\x80\4", "a Python pickle, such as a PyTorch checkpoint"},
    {0, "\x1f\x8b", "a gzip archive"},
    {257, "ustar", "a tar archive"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x93NUMPY", "a NumPy array"},
    {4, "\0\0\0\0{"sv, "a safetensors file"},
};

bool is_text(char c) { return static_cast<unsigned char>(c) >= ' ' || c == '\n' || c == '\r' || c == '\t'; }

}  // namespace

std::optional<std::string_view> recognize_foreign_file(std::string_view contents) {
  for (const Signature& signature : kSignatures) {
    if (contents.size() > signature.offset && contents.substr(signature.offset).starts_with(signature.bytes)) {
      return signature.what;
    }
  }
  const std::string_view start = contents.substr(0, 512);
  if (std::ranges::all_of(start, is_text)) {
    const std::string_view text = start.substr(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
    if (text.starts_with("<!") || text.starts_with("<html") || text.starts_with("<HTML")) {
      return "an HTML page; the download may have failed";
    }
    return text.starts_with('{') ? "a JSON file" : kTextFile;
  }
  // A GraphDef starts with a node, which starts with its name: field 1, a length, and field 1 again.
  size_t at = 1;
  while (at < start.size() && static_cast<unsigned char>(start[at]) >= 0x80) ++at;
  if (start[0] == '\n' && at + 1 < start.size() && start[at + 1] == '\n') return kGraphDefFile;
  return std::nullopt;
}

}  // namespace regraft

#include "pipelines/model_files.h"

#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "dialects/onnx/onnx.h"
#include "dialects/tf/tf.h"
#include "dialects/tflite/tflite.h"
#include "ir/text_reader.h"
#include "ir/text_writer.h"
#include "pipelines/interface_edits.h"
#include "support/error.h"
#include "support/output_file.h"
#include "support/text.h"

namespace regraft {
namespace {

std::unique_ptr<Model> read_text_file(const std::string& path) {
  const MappedFile file(path);
  if (file.contents().empty()) fail("{}: the file is empty", printable(path));
  std::unique_ptr<Model> model = read_text(Source(path, file.contents()));
  model->path = path;
  model->file_size = file.contents().size();
  return model;
}

uint64_t write_text_file(Model& model, const std::string& path) {
  const std::string text = to_text(model);
  OutputFile file(path);
  file.write(text);
  file.commit();
  return text.size();
}

struct Format {
  const char* extension;
  std::unique_ptr<Model> (*read)(const std::string& path);
  uint64_t (*write)(Model& model, const std::string& path);
  std::optional<std::string_view> dialect = std::nullopt;
};

constexpr Format kFormats[] = {
    {".onnx", onnx::read_file, onnx::write_file, "onnx"},
    {".tflite", tfl::read_file, tfl::write_file, "tfl"},
    {".pb", tf::read_file, tf::write_file, tf::kDomain},
    {".graph", read_text_file, write_text_file},
};

const Format& format_of(const std::string& path) {
  const size_t dot = path.rfind('.');
  std::string known;
  for (const Format& format : kFormats) {
    if (dot != std::string::npos && ::strcasecmp(path.c_str() + dot, format.extension) == 0) return format;
    known += fmt::format("{}{}",
                         known.empty()                       ? ""
                         : &format == std::end(kFormats) - 1 ? " or "
                                                             : ", ",
                         format.extension);
  }
  fail("{}: unknown format: the extension must be {}", printable(path), known);
}

[[noreturn]] void fail_to_write(const std::string& path) {
  fail("{}: cannot write: {}", printable(path), std::strerror(errno));
}

/// A new folder beside a file, removed with its contents.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& beside) : path_(folder_of(beside) + ".regraft-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) fail_to_write(beside);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Model> load_model(const std::string& path) { return format_of(path).read(path); }

std::optional<std::string_view> dialect_of_format(const std::string& path) { return format_of(path).dialect; }

void check_destination(const std::string& path) {
  format_of(path);
  if (::access((folder_of(path) + ".").c_str(), W_OK) != 0) fail_to_write(path);
}

uint64_t save_model(Model& model, const std::string& path) {
  const Format& format = format_of(path);
  if (format.dialect && format.dialect != model.dialect) {
    fail("{}: the format holds models of the dialect {}, not {}\nhelp: 'regraft convert' changes a model's dialect",
         printable(path), *format.dialect, printable(model.dialect));
  }
  return format.write(model, path);
}

std::unique_ptr<Model> saved_copy(Model& model, const std::string& path) {
  // The copy holds its files open, so it outlives their names.
  const ScratchFolder folder(path);
  const std::string copy_path = folder.path() + '/' + path.substr(folder_of(path).size());
  save_model(model, copy_path);
  std::unique_ptr<Model> copy = load_model(copy_path);
  copy->path = path;
  // A GraphDef does not record which values are its outputs.
  if (dialect_of_format(path) == tf::kDomain) {
    InterfaceEdits edits;
    for (const Value* output : model.graph().outputs()) edits.exposed.emplace_back(output->name);
    copy->graph().sink().set_operands({});
    apply_edits(*copy, edits);
  }
  return copy;
}

}  // namespace regraft

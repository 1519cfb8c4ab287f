// Puts a model and its external data in place, so that the destination is a whole model at every moment.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "dialects/onnx/model_encoding.h"
#include "dialects/onnx/onnx.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx {
namespace {

/// Protobuf parses no larger message.
constexpr uint64_t kLargestModel = INT32_MAX;

bool exists(const std::string& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0;
}

/// A link at `path` is not the file that it leads to.
bool is_file(const std::string& path, const MappedFile& file) {
  struct stat named {};
  struct stat open {};
  return ::lstat(path.c_str(), &named) == 0 && ::fstat(file.descriptor(), &open) == 0 && named.st_dev == open.st_dev &&
         named.st_ino == open.st_ino;
}

void check_size(const Encoding& encoding) {
  if (encoding.model.size() <= kLargestModel) return;
  fail("the model takes {}, and a ModelProto holds at most 2 GB", readable_size(encoding.model.size()));
}

uint64_t write_model(const Encoding& encoding, const std::string& path) {
  OutputFile file(path);
  encoding.model.write_to(file);
  file.commit();
  return file.size();
}

/// The place for a model with external data. It removes the data files that it made unless the model follows them.
class Destination {
 public:
  Destination(const PreparedModel& prepared, std::string path)
      : prepared_(prepared), path_(std::move(path)), folder_(folder_of(path_)), name_(path_.substr(folder_.size())) {
    try {
      old_model_ = read_file(path_);
      const auto& old = static_cast<const FileState&>(*old_model_->format_state);
      // Replacing a link leaves the model that it leads to, and that model keeps its data.
      if (is_file(path_, *old.file)) old_files_ = old.data_files;
    } catch (const Error&) {
      // What is no model, or nothing at all, has no data to take care of.
    }
  }
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination() {
    for (const std::string& made : made_) ::unlink(made.c_str());
  }

  /// Whether each data file can have its old name here without replacing or sharing another model's file.
  bool has_room_for_data_files() const {
    return std::ranges::all_of(prepared_.state.data_files, [this](const auto& entry) {
      const auto& [location, file] = entry;
      if (const auto old = old_files_.find(location); old != old_files_.end()) {
        return is_file(old->second->path(), *file) || same_contents(*old->second, *file);
      }
      return location.find('/') == std::string_view::npos && location != name_ && !exists(path_of(location));
    });
  }

  uint64_t write_with_copied_data() {
    const Encoding encoding = encode(prepared_, Placement::kAsStored);
    check_size(encoding);
    uint64_t size = 0;
    for (const auto& [location, file] : prepared_.state.data_files) {
      used_.emplace(location);
      size += file->contents().size();
      if (old_files_.contains(location)) continue;
      OutputFile copy(path_of(location));
      copy.reserve(file->contents().size());
      copy.write(FileRange{file, 0, file->contents().size()});
      commit_data(copy, location);
    }
    return size + finish(encoding);
  }

  uint64_t write_with_new_data(Placement placement) {
    std::string location = name_ + ".data";
    for (int number = 1; exists(path_of(location)); ++number) location = fmt::format("{}.{}.data", name_, number);
    Encoding encoding = encode(prepared_, placement, location);
    if (encoding.model.size() > kLargestModel) encoding = encode(prepared_, placement = Placement::kAllApart, location);
    check_size(encoding);
    if (encoding.data.size() == 0) return finish(encoding);

    OutputFile data(path_of(location));
    encoding.data.write_to(data);
    // Writing the same again must give the same bytes, and so the same name.
    const auto same = std::ranges::find_if(
        old_files_, [&](const auto& old) { return is_own_name(old.first) && data.has_contents_of(*old.second); });
    if (same != old_files_.end()) {
      location = same->first;
      encoding = encode(prepared_, placement, location);
    } else {
      commit_data(data, location);
    }
    used_.insert(location);
    return data.size() + finish(encoding);
  }

 private:
  std::string path_of(std::string_view location) const { return folder_ + std::string(location); }

  /// NAME.data or NAME.1.data and so on: a file that belongs to the model NAME.
  bool is_own_name(std::string_view location) const {
    if (!location.starts_with(name_ + ".")) return false;
    const std::string_view rest = location.substr(name_.size() + 1);
    const size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    return rest.substr(digits) == (digits == 0 ? "data" : ".data");
  }

  void commit_data(OutputFile& file, std::string_view location) {
    // The weights of a private model stay private.
    if (struct stat status{}; ::stat(path_.c_str(), &status) == 0) file.set_permissions(status.st_mode);
    file.commit();
    made_.push_back(path_of(location));
  }

  uint64_t finish(const Encoding& encoding) {
    const FileState& source = prepared_.state;
    const bool replaces_source = source.file && is_file(path_, *source.file);
    const uint64_t size = write_model(encoding, path_);
    made_.clear();
    for (const auto& [location, file] : old_files_) {
      const std::string path = path_of(location);
      if (!is_own_name(location) || used_.contains(location) || !is_file(path, *file)) continue;
      const auto is_read = [&path](const auto& entry) { return is_file(path, *entry.second); };
      if (replaces_source || std::ranges::none_of(source.data_files, is_read)) ::unlink(path.c_str());
    }
    return size;
  }

  const PreparedModel& prepared_;
  std::string path_;
  std::string folder_;
  std::string name_;

  /// The model that is at the destination now, and its data files.
  std::unique_ptr<Model> old_model_;
  decltype(FileState::data_files) old_files_;

  std::set<std::string, std::less<>> used_;
  std::vector<std::string> made_;
};

}  // namespace

uint64_t write_file(Model& model, const std::string& path) {
  const PreparedModel prepared(model);
  if (prepared.state.data_files.empty()) {
    const Encoding encoding = encode(prepared, Placement::kAsStored);
    if (encoding.model.size() <= kLargestModel) return write_model(encoding, path);
    return Destination(prepared, path).write_with_new_data(Placement::kAllApart);
  }
  Destination destination(prepared, path);
  if (prepared.is_unedited && destination.has_room_for_data_files()) return destination.write_with_copied_data();
  return destination.write_with_new_data(Placement::kWeightsApart);
}

std::string write_bytes(Model& model) {
  const PreparedModel prepared(model);
  const Encoding encoding =
      encode(prepared, prepared.state.data_files.empty() ? Placement::kAsStored : Placement::kInside);
  check_size(encoding);
  return encoding.model.to_string();
}

}  // namespace regraft::onnx

#include "support/block_writer.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>

#include "support/error.h"

namespace regraft {
namespace {

class MemoryFile {
 public:
  ~MemoryFile() { ::close(descriptor); }
  std::shared_ptr<const MappedFile> mapped() const {
    return std::make_shared<const MappedFile>("/proc/self/fd/" + std::to_string(descriptor));
  }

  const int descriptor = ::memfd_create("test", MFD_CLOEXEC);
};

constexpr size_t kSourceSize = size_t{1} << 20U;

std::shared_ptr<const MappedFile> noise_in(const MemoryFile& file) {
  std::mt19937 random(1);
  std::string noise(kSourceSize, '\0');
  for (char& byte : noise) byte = static_cast<char>(random());
  EXPECT_EQ(::write(file.descriptor, noise.data(), noise.size()), std::ssize(noise));
  return file.mapped();
}

TEST(BlockWriter, KeepsBytesAndRangesInOrder) {
  const MemoryFile in;
  const auto source = noise_in(in);
  const MemoryFile out;
  BlockWriter writer(out.descriptor, "out");
  std::mt19937 random(2);
  std::string wanted;
  for (int step = 0; step < 400; ++step) {
    const size_t offset = random() % (kSourceSize / 2);
    const size_t size = random() % (kSourceSize >> (1 + random() % 16));
    const std::string_view part = source->contents().substr(offset, size);
    if (random() % 2 == 0) {
      writer.write(FileRange{source, offset, size});
    } else {
      writer.write(std::as_bytes(std::span(part)));
    }
    wanted += part;
    if (step % 150 == 0) writer.flush();
  }
  writer.flush();
  EXPECT_EQ(writer.size(), wanted.size());
  EXPECT_TRUE(out.mapped()->contents() == wanted);
}

TEST(BlockWriter, ReportsAFailureOnEitherThread) {
  const MemoryFile in;
  const auto source = noise_in(in);
  for (size_t good = 0; good < 8; ++good) {
    const MemoryFile out;
    BlockWriter writer(out.descriptor, "out");
    const auto write_all = [&] {
      for (size_t i = 0; i < 8; ++i) writer.write(FileRange{source, i == good ? 1U : 0U, kSourceSize});
      writer.flush();
    };
    EXPECT_THROW(write_all(), Error);
  }
}

}  // namespace
}  // namespace regraft

// The program's operator new. A run makes some hundred thousand small objects and ends within
// milliseconds, so glibc's bookkeeping and first-touch page faults would be a third of its time.
// The library does not use this, and the sanitizers bring their own.
#ifndef __SANITIZE_ADDRESS__

#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <utility>

namespace {

constexpr size_t kGranule = 16;
constexpr size_t kLargestPooled = 512;
constexpr size_t kSlabSize = size_t{64} << 10U;
constexpr size_t kHugePage = size_t{2} << 20U;

/// Address space, of which only what is used takes memory. Once it is full, malloc serves.
constexpr size_t kPoolSize = size_t{1} << 30U;

/// Weights come and go in buffers of up to this size, which should be reused and not mapped anew.
constexpr int kLargestReused = 32 << 20;

struct FreeBlock {
  FreeBlock* next;
};

/// Blocks of one size: those that were freed, and the untouched rest of a slab.
struct Bin {
  FreeBlock* free;
  char* next;
  size_t left;
};

char* pool = nullptr;
std::atomic<size_t> slabs_taken{0};
uint8_t granules_in_slab[kPoolSize / kSlabSize];
[[gnu::tls_model("initial-exec")]] thread_local Bin bins[kLargestPooled / kGranule + 1];

char* advise_huge_pages(void* memory, size_t size) {
  char* aligned = static_cast<char*>(memory) + (kHugePage - reinterpret_cast<uintptr_t>(memory) % kHugePage);
  ::madvise(aligned, size - kHugePage, MADV_HUGEPAGE);
  return aligned;
}

[[gnu::constructor(101)]] void set_up() {
  void* memory = ::mmap(nullptr, kPoolSize + kHugePage, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory != MAP_FAILED) pool = advise_huge_pages(memory, kPoolSize + kHugePage);
  ::mallopt(M_MMAP_THRESHOLD, kLargestReused);
  ::mallopt(M_TRIM_THRESHOLD, 4 * kLargestReused);
  if (void* heap = std::malloc(kLargestReused - kHugePage)) {
    advise_huge_pages(heap, kLargestReused - kHugePage);
    std::free(heap);
  }
}

bool take_slab(Bin& bin, size_t granules) {
  const size_t slab = pool != nullptr ? slabs_taken++ : SIZE_MAX;
  if (slab >= kPoolSize / kSlabSize) return false;
  granules_in_slab[slab] = static_cast<uint8_t>(granules);
  bin.next = pool + slab * kSlabSize;
  bin.left = kSlabSize / (granules * kGranule);
  return true;
}

}  // namespace

void* operator new(size_t size) {
  if (size - 1 < kLargestPooled) {
    const size_t granules = (size + kGranule - 1) / kGranule;
    Bin& bin = bins[granules];
    if (FreeBlock* block = bin.free) {
      bin.free = block->next;
      return block;
    }
    if (bin.left > 0 || take_slab(bin, granules)) {
      --bin.left;
      return std::exchange(bin.next, bin.next + granules * kGranule);
    }
  }
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  if (size >= 2 * kHugePage) advise_huge_pages(memory, size);
  return memory;
}

void operator delete(void* memory) noexcept {
  const size_t offset = reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(pool);
  if (pool == nullptr || offset >= kPoolSize) return std::free(memory);
  Bin& bin = bins[granules_in_slab[offset / kSlabSize]];
  bin.free = new (memory) FreeBlock{bin.free};
}

void operator delete(void* memory, size_t /*size*/) noexcept { operator delete(memory); }

#endif

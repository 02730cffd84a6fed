// The cache on disk of schemas and compiled programs.

#include "Cache.h"

#include "espalier/Support/Error.h"
#include "espalier/Support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"

#include <link.h>
#include <unistd.h>

using llvm::StringRef;
namespace fs = std::filesystem;

namespace espalier {

static constexpr StringRef extension = ".espalier-cache";
static constexpr uint64_t defaultMebibytes = 256;
static constexpr size_t checksumBytes = LLVM_BLAKE3_OUT_LEN;

static std::string digest(StringRef first, StringRef second) {
  llvm::BLAKE3 hash;
  hash.update(first);
  hash.update(second);
  return llvm::toStringRef(hash.final()).str();
}

/// The linker's hash of a loaded file's contents, or nothing.
static StringRef buildIdOf(const dl_phdr_info &file) {
  for (const auto &segment : llvm::ArrayRef(file.dlpi_phdr, file.dlpi_phnum)) {
    if (segment.p_type != PT_NOTE)
      continue;
    uint64_t unit = std::max<uint64_t>(segment.p_align, 4);
    StringRef notes(
        reinterpret_cast<const char *>(file.dlpi_addr + segment.p_vaddr),
        segment.p_memsz);
    while (notes.size() >= sizeof(ElfW(Nhdr))) {
      const auto &note = *reinterpret_cast<const ElfW(Nhdr) *>(notes.data());
      uint64_t begin = llvm::alignTo(sizeof note + note.n_namesz, unit);
      if (note.n_type == NT_GNU_BUILD_ID &&
          notes.substr(sizeof note).starts_with("GNU"))
        return notes.substr(begin, note.n_descsz);
      notes = notes.substr(llvm::alignTo(begin + note.n_descsz, unit));
    }
  }
  return {};
}

static bool holdsThisCode(const dl_phdr_info &file) {
  auto address = reinterpret_cast<uintptr_t>(&holdsThisCode) - file.dlpi_addr;
  return llvm::any_of(llvm::ArrayRef(file.dlpi_phdr, file.dlpi_phnum),
                      [&](const auto &segment) {
                        return segment.p_type == PT_LOAD &&
                               address - segment.p_vaddr < segment.p_memsz;
                      });
}

/// Differs between any two builds of the compiler, or of the MLIR and LLVM that
/// it runs on. Empty if the compiler was linked without a build ID.
static std::string compilerBuild() {
  struct Found {
    std::string own, libraries;
  } found;
  dl_iterate_phdr(
      [](dl_phdr_info *file, size_t, void *data) {
        auto &found = *static_cast<Found *>(data);
        StringRef name = file->dlpi_name;
        if (holdsThisCode(*file))
          found.own = buildIdOf(*file);
        else if (name.contains("libLLVM") || name.contains("libMLIR"))
          found.libraries += buildIdOf(*file);
        return 0;
      },
      &found);
  return found.own.empty() ? "" : found.own + found.libraries;
}

static fs::path chosenFolder() {
  if (const char *folder = std::getenv("ESPALIER_CACHE_DIR"))
    return folder;
  if (StringRef caches = std::getenv("XDG_CACHE_HOME"); caches.starts_with("/"))
    return fs::path(caches.str()) / "espalier";
  if (StringRef home = std::getenv("HOME"); home.starts_with("/"))
    return fs::path(home.str()) / ".cache" / "espalier";
  return {};
}

Cache::Cache(const std::string &subject) {
  std::string build = compilerBuild();
  if (build.empty())
    return;
  folder = chosenFolder();
  scope = digest(digest(build, ""), subject);
  uint32_t mebibytes = 0;
  bool invalid =
      StringRef(std::getenv("ESPALIER_CACHE_MIB")).getAsInteger(10, mebibytes);
  mostBytes = (invalid ? defaultMebibytes : mebibytes) << 20;
}

std::string Cache::nameOf(const std::string &key) const {
  return llvm::toHex(digest(scope, key), /*LowerCase=*/true) + extension.str();
}

std::optional<std::string> Cache::find(const std::string &key) const try {
  if (folder.empty())
    return std::nullopt;
  std::string name = nameOf(key), path = folder / name;
  // An entry is code that will run, so another user's is not taken.
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(path, status, /*follow=*/false) ||
      !is_regular_file(status) || status.getUser() != geteuid() ||
      status.getSize() > mostBytes)
    return std::nullopt;
  std::string bytes = readFile(path);
  StringRef value = StringRef(bytes).substr(checksumBytes);
  if (!bytes.starts_with(digest(name, value)))
    return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return value.str();
} catch (const Error &) {
  return std::nullopt;
}

void Cache::store(const std::string &key, const std::string &value) const try {
  if (folder.empty() || checksumBytes + value.size() > mostBytes ||
      llvm::sys::fs::create_directories(folder.string(), true,
                                        llvm::sys::fs::owner_all))
    return;
  std::string name = nameOf(key);
  // A link that stands in the entry's place is removed, so that the write
  // cannot follow it.
  std::error_code ignored;
  fs::remove(folder / name, ignored);
  writeFileAtomically(folder / name, digest(name, value) + value);
  trim();
} catch (const std::runtime_error &) {
  return;
}

void Cache::trim() const {
  struct Entry {
    llvm::sys::TimePoint<> used;
    uint64_t bytes;
    fs::path path;
  };
  constexpr uint64_t blockBytes = 4096;
  std::vector<Entry> entries;
  uint64_t total = 0;
  // The folder may hold the user's own files, which stay.
  for (const fs::path &path : fs::directory_iterator(folder)) {
    llvm::sys::fs::file_status status;
    if (path.extension() != extension.str() ||
        llvm::sys::fs::status(path.string(), status, /*follow=*/false))
      continue;
    entries.push_back({status.getLastModificationTime(),
                       llvm::alignTo(status.getSize(), blockBytes), path});
    total += entries.back().bytes;
  }
  std::ranges::sort(entries, {}, &Entry::used);
  std::error_code ignored;
  for (const Entry &entry : entries) {
    if (total <= mostBytes)
      break;
    fs::remove(entry.path, ignored);
    total -= entry.bytes;
  }
}

} // namespace espalier

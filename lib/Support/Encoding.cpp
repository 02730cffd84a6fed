// Turns the bytes of a file into UTF-8, through iconv.

#include "espalier/Support/Encoding.h"

#include "espalier/Support/Prefault.h"
#include "espalier/Support/Unicode.h"

#include <cerrno>
#include <cstring>
#include <memory>

#include <iconv.h>

namespace espalier {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

Converter converterFrom(const std::string &encoding) {
  iconv_t handle = ::iconv_open("UTF-8", encoding.c_str());
  return {handle == reinterpret_cast<iconv_t>(-1) ? nullptr : handle,
          ::iconv_close};
}

std::optional<size_t> findInvalidUtf8(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    // Most text is ASCII, which passes eight bytes at a time.
    uint64_t word = ~uint64_t{0};
    if (rest.size() >= sizeof word)
      std::memcpy(&word, rest.data(), sizeof word);
    if ((word & 0x8080808080808080) == 0)
      rest.remove_prefix(sizeof word);
    else if (size_t place = text.size() - rest.size();
             takeCharacter(rest) == notUtf8)
      return place;
  }
  return std::nullopt;
}

} // namespace

bool isEncoding(const std::string &name) {
  // To iconv, the empty name means the locale's encoding.
  return name == "UTF-8" || (!name.empty() && converterFrom(name));
}

std::optional<std::string> encodingOfMark(std::string_view bytes) {
  using namespace std::string_view_literals;
  for (auto [mark, encoding] : {std::pair("\xEF\xBB\xBF"sv, "UTF-8"),
                                {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                {"\xFF\xFE", "UTF-16LE"},
                                {"\xFE\xFF", "UTF-16BE"}})
    if (bytes.starts_with(mark))
      return encoding;
  return std::nullopt;
}

std::optional<size_t> decode(std::string &text, const std::string &encoding) {
  if (encoding == "UTF-8")
    return findInvalidUtf8(text);
  Converter converter = converterFrom(encoding);
  if (!converter)
    return 0;
  std::string out;
  char *next = text.data();
  size_t left = text.size(), filled = 0;
  // With no input, iconv gives up a letter that it holds back for an accent.
  auto convert = [&](char **input) {
    size_t room = 1 << 16;
    resizeLarge(out, filled + room);
    char *place = &out[filled];
    bool failed =
        ::iconv(converter.get(), input, &left, &place, &room) == size_t(-1) &&
        errno != E2BIG;
    filled = place - out.data();
    return !failed;
  };
  while (left > 0 && convert(&next))
    continue;
  convert(nullptr);
  out.resize(filled);
  text = std::move(out);
  return left > 0 ? std::optional(filled) : findInvalidUtf8(text);
}

} // namespace espalier

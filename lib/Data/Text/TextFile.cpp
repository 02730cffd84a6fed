// Decodes files as editors and spreadsheets save them.

#include "TextFile.h"

#include "espalier/Data/Limits.h"
#include "espalier/Support/Error.h"
#include "espalier/Support/Files.h"
#include "espalier/Support/Gzip.h"
#include "espalier/Support/Text.h"
#include "espalier/Support/Unicode.h"

#include <algorithm>
#include <cstring>
#include <functional>

namespace espalier::data {
namespace {

constexpr std::string_view byteOrderMark = "\xEF\xBB\xBF";

/// The code units of UTF-16 or UTF-32.
struct Units {
  size_t bytes = 1;
  bool bigEndian = false;
};

/// From the byte-order mark or, without one, from the zeros of ASCII text.
Units unitsOf(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xFF\xFE\0\0"sv) ||
      bytes.starts_with("\0\0\xFE\xFF"sv))
    return {4, bytes[0] == 0};
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return {2, bytes[0] == '\xFE'};
  if (bytes.size() >= 4 && (bytes[0] == 0) != (bytes[1] == 0) &&
      (bytes[0] == 0) == (bytes[2] == 0) && (bytes[1] == 0) == (bytes[3] == 0))
    return {2, bytes[0] == 0};
  return {};
}

std::string fromUnits(const TextFile &source, Units units) {
  std::string_view bytes = source.text;
  auto broken = [&] {
    failInFile(source.name,
               fmt::format("the UTF-{} text is damaged at byte {}",
                           8 * units.bytes, source.text.size() - bytes.size()));
  };
  auto take = [&] {
    if (bytes.size() < units.bytes)
      broken();
    char32_t unit = 0;
    for (size_t i = 0; i < units.bytes; ++i)
      unit = unit << 8 | static_cast<unsigned char>(
                             bytes[units.bigEndian ? i : units.bytes - 1 - i]);
    bytes.remove_prefix(units.bytes);
    return unit;
  };
  std::string text;
  while (!bytes.empty()) {
    char32_t c = take();
    if (c >= 0xD800 && c <= 0xDFFF) {
      char32_t low = take();
      if (c >= 0xDC00 || low < 0xDC00 || low > 0xDFFF)
        broken();
      c = 0x10000 + ((c - 0xD800) << 10) + (low - 0xDC00);
    }
    if (c > 0x10FFFF)
      broken();
    appendCharacter(text, c);
  }
  return text;
}

std::string fromWindows1252(std::string_view bytes) {
  constexpr std::u32string_view from0x80 =
      U"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
  std::string text;
  for (char byte : bytes) {
    char32_t c = static_cast<unsigned char>(byte);
    appendCharacter(text, c >= 0x80 && c < 0xA0 ? from0x80[c - 0x80] : c);
  }
  return text;
}

struct Encoding {
  const char *firstInvalid = nullptr;
  bool hasMultibyte = false;
  bool hasMark = false;
};

Encoding examine(std::string_view text) {
  Encoding encoding;
  while (!text.empty()) {
    uint64_t word = ~uint64_t{0};
    if (text.size() >= sizeof word)
      std::memcpy(&word, text.data(), sizeof word);
    if ((word & 0x8080808080808080) == 0) {
      text.remove_prefix(sizeof word);
      continue;
    }
    while (text.size() > 1 && (text.front() & 0x80) == 0)
      text.remove_prefix(1);
    const char *place = text.data();
    char32_t c = takeCharacter(text);
    if (c == notUtf8 && !encoding.firstInvalid)
      encoding.firstInvalid = place;
    encoding.hasMultibyte |= c >= 0x80 && c != notUtf8;
    encoding.hasMark |= c == 0xFEFF;
  }
  return encoding;
}

/// Leaves LF line ends. A byte-order mark may begin any line, since files get
/// joined with `cat`.
void normalizeLines(std::string &text) {
  std::string_view rest = text;
  size_t size = 0;
  while (!rest.empty()) {
    if ((size == 0 || text[size - 1] == '\n') &&
        rest.starts_with(byteOrderMark)) {
      rest.remove_prefix(byteOrderMark.size());
      continue;
    }
    // Text mode on Windows turns a CRLF that is already there into CR CR LF.
    if (rest.starts_with("\r\n") || rest.starts_with("\r\r\n"))
      rest.remove_prefix(rest.find('\n'));
    text[size++] = rest.front() == '\r' ? '\n' : rest.front();
    rest.remove_prefix(1);
  }
  text.resize(size);
}

void refuseArchives(const TextFile &source) {
  std::string_view bytes = source.text;
  if (bytes.starts_with("PK\3\4"))
    failInFile(source.name, "this is a zip archive or an Excel workbook; "
                            "unpack it, or save the sheet as CSV");
  if (bytes.starts_with("\xFD\x37zXZ") ||
      bytes.starts_with("\x28\xB5\x2F\xFD") ||
      (bytes.starts_with("BZh") && bytes.substr(3).find("1AY&SY") == 1))
    failInFile(source.name,
               "this file is compressed, but not with gzip; unpack it first");
}

} // namespace

void throwInputError(const char *place, const FieldDecl *missing,
                     fmt::string_view format, fmt::format_args values) {
  InputError error(place, fmt::vformat(format, values));
  error.missing = missing;
  throw InputError(error);
}

void failFatally(const char *place, std::string message) {
  InputError error(place, std::move(message));
  error.fatal = true;
  throw InputError(error);
}

const TextFile &TextFiles::open(const std::string &path) {
  report.inputs.insert(path == "-" ? "/dev/stdin" : path);
  return add(path == "-" ? "<stdin>" : path, readFile(path));
}

const TextFile &TextFiles::add(std::string name, std::string bytes) {
  sources.push_back({std::move(name), std::move(bytes)});
  TextFile &source = sources.back();
  std::string &text = source.text;
  if (isGzip(text))
    text = gunzip(text, source.name, limits::unpackedBytes);
  refuseArchives(source);
  if (Units units = unitsOf(text); units.bytes > 1)
    text = fromUnits(source, units);
  if (size_t zero = text.find('\0'); zero != std::string::npos)
    throw Error(
        describe({&text[zero],
                  "found a zero byte; the file is damaged or is not text"}));

  Encoding encoding = examine(text);
  if (encoding.firstInvalid && encoding.hasMultibyte)
    throw Error(describe({encoding.firstInvalid,
                          "this byte is not UTF-8, though other text of the "
                          "file is; save the file again as UTF-8"}));
  if (encoding.firstInvalid) {
    warn(source.name, "the file is not UTF-8, and is read as Windows-1252");
    text = fromWindows1252(text);
  }
  if (encoding.hasMark || contains(text, '\r'))
    normalizeLines(text);
  if (text.ends_with('\x1A')) // The end-of-file mark of DOS.
    text.pop_back();
  return source;
}

std::string TextFiles::describe(const InputError &error,
                                std::string_view severity) const {
  std::string out = fmt::format("{}: {}", severity, error.message);
  for (const TextFile &source : sources) {
    std::string_view text = source.text;
    if (std::less()(error.place, text.data()) ||
        std::less()(endOf(text), error.place))
      continue;
    std::string_view before = between(text.data(), error.place);
    size_t lineBegin = before.rfind('\n') + 1;
    text.remove_prefix(lineBegin);
    out = diagnostic(source.name, std::ranges::count(before, '\n') + 1,
                     takeLine(text), before.size() - lineBegin, error.message,
                     severity);
    break;
  }
  for (const std::string &note : error.notes)
    out += "\nnote: " + note;
  return out;
}

void TextFiles::warn(std::string_view file, std::string_view message) {
  std::string warning =
      fmt::format("{}: warning: {}", printable(file), message);
  if (std::ranges::count(report.warnings, warning) == 0)
    report.warnings.push_back(std::move(warning));
}

} // namespace espalier::data

#include "deploy/library/kept_binary.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>

#include "base/format.h"
#include "runtime/hash.h"

namespace qtune::deploy {
namespace {

constexpr std::string_view kSealMark = "qtune-seal1";  // its digit is the version of the format
constexpr std::size_t kSealBytes = kSealMark.size() + 2 * kHashLength;

[[noreturn]] void refuse(std::string_view cause) {
  throw std::invalid_argument(text::format("the binary is damaged: {}; compile it again", cause));
}

std::string checksum_of(std::string_view bytes) { return hash_of({bytes}); }

/// Reads an ELF file within its bounds, and keeps track of how far the parts that were asked for reach.
class ElfReader {
 public:
  explicit ElfReader(std::string_view code) : code_(code) {}

  std::string_view bytes_at(std::uint64_t offset, std::uint64_t bytes) {
    if (offset > code_.size() || bytes > code_.size() - offset) {
      refuse(text::format("its code ends after {} bytes, and its ELF headers describe more", code_.size()));
    }
    end_ = std::max(end_, offset + bytes);
    return code_.substr(offset, bytes);
  }

  template <class Entry>
  Entry entry_at(std::uint64_t table_offset, std::uint64_t index = 0) {
    Entry entry{};
    const std::string_view table = bytes_at(table_offset, (index + 1) * sizeof entry);
    std::memcpy(&entry, &table[index * sizeof entry], sizeof entry);
    return entry;
  }

  std::string_view unread_tail() const { return code_.substr(end_); }

 private:
  std::string_view code_;
  std::uint64_t end_ = 0;
};

/// Checks that every segment and section of the ELF file lies within `code`, and gives what follows the last.
std::string_view after_elf_file(std::string_view code) {
  if (!code.starts_with(ELFMAG)) refuse("its code is no ELF file");
  ElfReader reader(code);
  const auto file = reader.entry_at<Elf64_Ehdr>(0);
  if (file.e_ident[EI_CLASS] != ELFCLASS64 || (file.e_shnum > 0 && file.e_shentsize != sizeof(Elf64_Shdr)) ||
      (file.e_phnum > 0 && file.e_phentsize != sizeof(Elf64_Phdr))) {
    refuse("its ELF header is invalid");
  }
  // A file whose last pages never reached the disk has its length, and zeros where one of these tables was.
  if (file.e_phnum == 0 && file.e_shnum == 0) refuse("its ELF header has been erased");
  for (int index = 0; index < file.e_phnum; ++index) {
    const auto segment = reader.entry_at<Elf64_Phdr>(file.e_phoff, index);
    if (segment.p_type == PT_NULL) refuse("its table of segments has been erased");
    reader.bytes_at(segment.p_offset, segment.p_filesz);
  }
  for (int index = 0; index < file.e_shnum; ++index) {
    const auto section = reader.entry_at<Elf64_Shdr>(file.e_shoff, index);
    if (index > 0 && section.sh_type == SHT_NULL) refuse("its table of sections has been erased");
    if (section.sh_type != SHT_NOBITS) reader.bytes_at(section.sh_offset, section.sh_size);
  }
  return reader.unread_tail();
}

}  // namespace

std::string sealed_code(const Binary& binary) {
  return binary.code + std::string(kSealMark) + checksum_of(binary.code) + checksum_of(binary.ptx);
}

void check_kept_binary(const Binary& binary) {
  const std::string_view code = binary.code;
  const bool is_padding = after_elf_file(code).find_first_not_of('\0') == std::string_view::npos;
  const std::string_view seal = code.substr(code.size() - std::min(code.size(), kSealBytes));
  if (!seal.starts_with(kSealMark)) {
    if (!is_padding) refuse("what follows its ELF file is no whole checksum");
    return;
  }
  if (seal.substr(kSealMark.size(), kHashLength) != checksum_of(code.substr(0, code.size() - kSealBytes))) {
    refuse("its code does not match its checksum");
  }
  if (!binary.ptx.empty() && !seal.ends_with(checksum_of(binary.ptx))) refuse("its PTX does not match its checksum");
}

}  // namespace qtune::deploy

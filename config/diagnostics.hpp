// What is wrong with a user's files. Loading goes on after an error, so that one run shows them
// all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/input.hpp"
#include "policy/model.hpp"

namespace postern {

struct Diagnostic {
  enum class Severity : std::uint8_t { warning, error };
  Severity severity;
  Source source;
  std::string message;

  // file:line:column: error: message
  std::string text() const;
};

class Diagnostics {
 public:
  void error(Source source, std::string message);
  void warn(Source source, std::string message);
  // A mistake that a running server can make safe: an error when strict, and otherwise a warning.
  void flaw(Source source, std::string message);
  void be_strict() { is_strict_ = true; }
  std::size_t errors() const { return errors_; }
  // By file, then by position.
  std::vector<Diagnostic> sorted() const;

  // Before a file or folder is read, so that a change to it can be noticed.
  void note_input(const std::filesystem::path& path) { inputs_.push_back(Input::of(path)); }
  const std::vector<Input>& inputs() const { return inputs_; }
  // What has been read. A file or folder that is among the `stand_ins` is not read from the disk.
  FileTexts& texts() { return texts_; }
  FileTexts& stand_ins() { return stand_ins_; }

 private:
  std::vector<Diagnostic> all_;
  std::size_t errors_ = 0;
  bool is_strict_ = false;
  std::vector<Input> inputs_;
  FileTexts texts_;
  FileTexts stand_ins_;
};

// The start of a file, or the name of a flag.
Source source_named(std::string name);
// file:line
std::string location_of(const Source& source);

// "; did you mean 'x'?" if one of `known` is close to `word`, else nothing.
std::string did_you_mean(std::string_view word, std::span<const std::string_view> known);

// A UTF-8 file without its byte order mark, with a lone CR turned into LF. Anything else, or one
// past the limit, is an error.
std::optional<std::string> read_text_file(const std::filesystem::path& path, std::size_t limit,
                                          Diagnostics& diagnostics);

}  // namespace postern

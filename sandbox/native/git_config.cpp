#include "sandbox/native/git_config.hpp"

#include "base/text.hpp"

namespace postern::confine {
namespace {

// A section header, or a key with its value.
struct Item {
  std::size_t end = 0;  // It starts where the one before it ends, or its comments do.
  std::size_t begin = 0;
  std::string section;
  std::string key;  // Empty for a header.
  std::string value;
};

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
constexpr bool is_name_part(char c) { return is_alnum(c) || c == '-'; }

class Parser {
 public:
  explicit Parser(std::string_view text)
      : text_(text), at_(text.size() - without_byte_order_mark(text).size()) {}

  std::optional<std::vector<Item>> items() {
    if (text_.find('\0') != std::string_view::npos) return std::nullopt;
    std::vector<Item> all;
    while (at_ < text_.size()) {
      Item item{.begin = at_};
      char c = next();
      while (is_blank(c)) c = next();
      if (c == '#' || c == ';') skip_line();
      if (c == '#' || c == ';' || c == '\n') continue;
      if (!(c == '[' ? read_header() : read_entry(c, item))) return std::nullopt;
      if (c == '[' && text_.substr(at_).starts_with('\n')) ++at_;
      item.section = section_;
      item.end = at_;
      all.push_back(std::move(item));
    }
    return all;
  }

 private:
  // The end of the text reads as the end of a line.
  char next() {
    if (text_.substr(at_).starts_with("\r\n")) ++at_;
    return at_ < text_.size() ? text_[at_++] : '\n';
  }
  void skip_line() {
    while (next() != '\n') continue;
  }

  bool read_header() {
    section_.clear();
    char c = next();
    for (; is_name_part(c) || c == '.'; c = next()) section_ += to_lower(c);
    if (section_.empty() || section_.front() == '.') return false;
    if (!is_blank(c)) return c == ']';
    while (is_blank(c)) c = next();
    if (c != '"') return false;
    section_ += '.';
    for (c = next(); c != '"'; c = next()) {
      if (c == '\\') c = next();
      if (c == '\n') return false;
      section_ += c;
    }
    return next() == ']';
  }

  bool read_entry(char c, Item& item) {
    if (section_.empty() || !is_alnum(c) || is_digit(c)) return false;
    item.key = section_ + '.';
    for (; is_name_part(c); c = next()) item.key += to_lower(c);
    while (c == ' ' || c == '\t') c = next();
    if (c == '\n') item.value = "true";
    return c == '\n' || (c == '=' && read_value(item.value));
  }

  bool read_value(std::string& value) {
    constexpr std::string_view escapes = "tbn\\\"";
    constexpr std::string_view escaped = "\t\b\n\\\"";
    bool is_quoted = false;
    std::string blanks;
    for (char c = next(); c != '\n'; c = next()) {
      if (!is_quoted && (c == '#' || c == ';')) {
        skip_line();
        break;
      }
      if (!is_quoted && is_blank(c)) {
        if (!value.empty()) blanks += c;
        continue;
      }
      value += blanks;
      blanks.clear();
      if (c == '"') {
        is_quoted = !is_quoted;
      } else if (c != '\\') {
        value += c;
      } else if (c = next(); c != '\n') {
        if (escapes.find(c) == std::string_view::npos) return false;
        value += escaped[escapes.find(c)];
      }
    }
    return !is_quoted;
  }

  std::string_view text_;
  std::size_t at_;
  std::string section_;
};

std::string quoted(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  return out + '"';
}

std::string header_for(const GitKey& key) {
  return "[" + std::string(key.section) + (key.subsection ? " " + quoted(*key.subsection) : "") +
         "]\n";
}

std::string line_for(const GitKey& key, std::string_view value) {
  const bool is_plain = is_alnum_or(value, "+-*/:@._~=%");
  return "\t" + std::string(key.name) + " = " + (is_plain ? std::string(value) : quoted(value)) +
         "\n";
}

std::string edited(std::string_view text, const GitConfig& changes) {
  std::map<std::string, std::pair<std::string, std::string>> added;  // A header, and its lines.
  for (const auto& [key, values] : changes) {
    for (const auto& value : values) {
      auto& [header, lines] = added[key.substr(0, key.rfind('.'))];
      header = header_for(GitKey(key));
      lines += line_for(GitKey(key), value);
    }
  }
  const auto items = Parser(text).items().value_or(std::vector<Item>());
  std::string out;
  std::size_t copied = 0;
  std::pair<std::size_t, std::size_t> header;  // Where the latest one lies in `out`.
  const auto end_line = [&] { out += out.empty() || out.ends_with('\n') ? "" : "\n"; };
  for (auto item = items.begin(); item != items.end(); ++item) {
    out += text.substr(copied, item->begin - copied);
    if (item->key.empty()) header = {out.size(), out.size() + item->end - item->begin};
    if (!changes.contains(item->key)) out += text.substr(item->begin, item->end - item->begin);
    copied = item->end;
    if (item + 1 != items.end() && !(item + 1)->key.empty()) continue;
    if (const auto more = added.extract(item->section)) {
      end_line();
      out += more.mapped().second;
    }
    if (!item->key.empty() && out.size() == header.second) out.resize(header.first);
  }
  out += text.substr(copied);
  for (const auto& [section, more] : added) {
    end_line();
    out += more.first + more.second;
  }
  return out;
}

}  // namespace

GitKey::GitKey(std::string_view key)
    : section(cut(key, '.').first), name(key.substr(key.rfind('.') + 1)) {
  if (key.size() > section.size() + name.size() + 1)
    subsection = key.substr(section.size() + 1, key.size() - section.size() - name.size() - 2);
}

std::optional<GitConfig> parse_git_config(std::string_view text) {
  auto items = Parser(text).items();
  if (!items) return std::nullopt;
  GitConfig config;
  for (Item& item : *items) {
    if (!item.key.empty()) config[item.key].push_back(std::move(item.value));
  }
  return config;
}

std::string format_git_setting(std::string_view key, std::string_view value) {
  return header_for(GitKey(key)) + line_for(GitKey(key), value);
}

std::vector<std::string> values_of(const GitConfig& config, std::string_view key) {
  const auto found = config.find(key);
  return found == config.end() ? std::vector<std::string>() : found->second;
}

GitConfig changes_between(const GitConfig& before, const GitConfig& after) {
  GitConfig changes;
  for (const auto& [key, values] : before) {
    if (!after.contains(key)) changes[key] = {};
  }
  for (const auto& [key, values] : after) {
    if (values_of(before, key) != values) changes[key] = values;
  }
  return changes;
}

std::string with_changes(std::string_view text, const GitConfig& changes) {
  GitConfig wanted = parse_git_config(text).value_or(GitConfig());
  for (const auto& [key, values] : changes) wanted[key] = values;
  std::erase_if(wanted, [](const auto& entry) { return entry.second.empty(); });
  std::string result = edited(text, changes);
  // A last line that ends in a backslash, for one, swallows what is put after it.
  return parse_git_config(result) == wanted ? result : edited("", wanted);
}

}  // namespace postern::confine

// What a package manager and its indexes have answered to a registry recipe's variables. Each
// variable is a list, since a tool may have several indexes.
#pragma once

#include <map>
#include <set>

#include "sandbox/program.hpp"
#include "sandbox/project/variables.hpp"

namespace postern {

class Answers {
 public:
  explicit Answers(Variables given) : variables_(std::move(given)) {}

  // False if it has no value.
  bool ask(const RecipeVariable& variable);

  // A line that names a list is repeated for each value, with the lines that are indented under it.
  std::string expand_blocks(std::string_view text) const;
  // Each list's first value, and the whole of it as NAME.list, NAME.words and NAME.lines.
  const Variables& variables() const { return variables_; }
  const std::set<std::string>& problems() const { return problems_; }

 private:
  struct Reply {
    std::string text;
    std::optional<std::string> failure;
  };

  // The variables, once for each value of the first list that `text` names.
  std::vector<Variables> bindings_for(std::string_view text) const;
  Reply reply_to(const RecipeVariable& variable, const Variables& bound);
  void add(const std::string& name, std::string value);

  Variables variables_;
  std::map<std::string, std::vector<std::string>, std::less<>> lists_;
  std::map<std::vector<std::string>, std::optional<ProgramResult>> results_;
  std::set<std::string> problems_;
};

}  // namespace postern

#include "proxy/approvals/always.hpp"

#include <stdexcept>

#include "config/snapshot.hpp"

namespace postern::approvals {
namespace {

bool is_model_call(const Question& question) { return question.protocol == "inference"; }

EditedFile config_of(const Question& question) {
  if (question.config_file.empty()) throw std::runtime_error("there is no configuration file");
  EditedFile file(question.config_file);
  Diagnostics ignored;
  if (load_settings({{"--config", {question.config_file}}}, ignored).workloads.size() > 1)
    throw std::runtime_error("inference's settings are those of every workload");
  return file;
}

}  // namespace

const RuleWriter::Loaded& RuleWriter::load(const std::vector<std::string>& paths) {
  if (paths.empty()) throw std::runtime_error("the workload has no policy file of its own");
  const auto [place, is_new] = loaded_.try_emplace(paths);
  Loaded& loaded = place->second;
  if (is_new) {
    Diagnostics diagnostics;
    const std::vector<std::filesystem::path> given(paths.begin(), paths.end());
    for (const auto& path : policy_files(given, diagnostics))
      loaded.texts.push_back({path, loaded.files.emplace_back(path).text()});
    loaded.policy = parse_policy(loaded.texts, diagnostics);
  }
  if (!loaded.policy) throw std::runtime_error("the policy is not valid; `postern check` says why");
  return loaded;
}

std::string RuleWriter::rule_for(const Question& question) {
  if (is_model_call(question))
    return suggest::change_for_model_calls(config_of(question).text(), question).rule;
  const Loaded& loaded = load(question.policy_files);
  return suggest::change_for(loaded.texts, *loaded.policy, question, false).rule;
}

RuleWriter::Written RuleWriter::write(const Question& question) {
  if (is_model_call(question)) {
    const EditedFile file = config_of(question);
    const auto change = suggest::change_for_model_calls(file.text(), question);
    file.replace(change.text);
    return {file.path(), change.rule};
  }
  const Loaded& loaded = load(question.policy_files);
  const auto change = suggest::change_for(loaded.texts, *loaded.policy, question, true);
  const EditedFile& file = loaded.files.at(change.file);
  file.replace(change.text);
  return {file.path(), change.rule};
}

}  // namespace postern::approvals

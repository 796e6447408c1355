sources = files(
  'docker_daemon.cpp',
  'docker_dns.cpp',
  'environment.cpp',
  'firewall.cpp',
  'network.cpp',
  'placeholders.cpp',
  'program.cpp',
  'rules.cpp',
  'confine/account.cpp',
  'confine/channel.cpp',
  'confine/git_folder.cpp',
  'confine/installation.cpp',
  'confine/job.cpp',
  'confine/landlock.cpp',
  'confine/loopback.cpp',
  'confine/mounts.cpp',
  'confine/paths.cpp',
  'confine/sandbox.cpp',
  'confine/steps.cpp',
  'confine/system_calls.cpp',
  'confine/view.cpp',
)
uses = [os, config]
sandbox = declare_dependency(
  link_with: static_library('sandbox', sources, dependencies: uses + [dependency('simdjson'), dependency('libmnl'), dependency('libseccomp')]),
  dependencies: uses,
)

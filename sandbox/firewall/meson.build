sources += files(
  'docker_daemon.cpp',
  'docker_dns.cpp',
  'firewall.cpp',
  'network.cpp',
  'node.cpp',
  'rules.cpp',
)

# What is installed beside the binary. The manual page and the completions come from its --help.
data = get_option('datadir')
foreach kind, place : {
  'man': ['postern.1', get_option('mandir') / 'man1'],
  'bash': ['postern', data / 'bash-completion/completions'],
  'zsh': ['_postern', data / 'zsh/site-functions'],
  'fish': ['postern.fish', data / 'fish/vendor_completions.d'],
}
  custom_target(kind,
    command: [find_program('python3'), files('../tools/from_help.py'), kind, postern],
    capture: true,
    output: place[0],
    install: true,
    install_dir: place[1],
  )
endforeach

install_data('../config/policy.schema.json')
install_subdir('../config/examples', install_dir: data / 'postern')
install_subdir('apparmor', install_dir: data / 'postern')
install_subdir('monitoring', install_dir: data / 'postern')
install_subdir('../docs', install_dir: data / 'doc/postern', strip_directory: true,
  exclude_directories: 'tables',
)
# The packaged postern.yaml names it. A change there would make dpkg ask each user who has edited it.
install_symlink('configuration.md', install_dir: data / 'doc/postern', pointing_to: 'reference/configuration.md')

install_data('systemd/postern-rules.sh', rename: 'postern-rules', install_dir: get_option('sbindir'))
install_data('systemd/postern-reload.sh', rename: 'postern-reload', install_dir: get_option('sbindir'))
install_data(
  'systemd/postern.service',
  'systemd/postern-restore-rules.service',
  'systemd/postern-save-rules.service',
  install_dir: 'lib/systemd/system',
)

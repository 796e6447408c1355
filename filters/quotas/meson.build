sources += files('quotas.cpp', 'tally.cpp')

sources += files('quota_trailers.cpp')

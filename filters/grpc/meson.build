sources += files(
  'grpc.cpp',
)

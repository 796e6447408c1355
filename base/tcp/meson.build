sources += files('round_trip.cpp')

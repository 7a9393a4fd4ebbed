"""One build's timeline and critical path; by default the latest finished build's."""

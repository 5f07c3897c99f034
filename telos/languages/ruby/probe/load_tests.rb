# Loads the test files that are listed in the file which the first argument names. The other arguments are minitest's.
File.read(ARGV.shift).split("\0").each { |path| require File.expand_path(path) }
require "minitest/autorun"

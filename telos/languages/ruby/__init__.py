"""Ruby, with RSpec and minitest."""

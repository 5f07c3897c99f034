# Reports minitest's results. It waits for the project to load minitest, so that the project chooses the version.
require_relative "events"

module TelosMinitest
  CANARIES = [
    proc { assert false },
    proc { refute true },
    proc { assert_equal 1, 2 },
    proc { assert_nil 1 },
    proc { assert_includes [1], 2 },
    proc { assert_raises(KeyError) { 1 } },
  ].freeze

  def self.outcome(result)
    return "skipped" if result.skipped?

    result.passed? ? "passed" : "failed"
  end

  # They run apart from the project's tests, so that they leave the exit status alone.
  def self.run_canaries
    group = Class.new(Minitest::Test)
    group.define_singleton_method(:name) { "#{TelosEvents::CANARY.split.map(&:capitalize).join}Test" }
    CANARIES.each_with_index do |body, index|
      name = "test_#{TelosEvents::CANARY.tr(" ", "_")}#{index}"
      group.send(:define_method, name, &body)
      TelosEvents.write("canary", outcome: outcome(group.new(name).run))
    end
  end

  module Run
    def run(*)
      TelosEvents.start
      passed = super
      TelosMinitest.run_canaries
      TelosEvents.write("end")
      passed
    end
  end

  module Record
    def record(result)
      file, line = result.source_location
      names = [result.klass, result.name.to_s.sub(/\Atest_\d{4}_/, "")].map { |name| TelosEvents.steady(name) }
      output = result.failures.map { |failure| "#{TelosEvents.text(failure.message)}\n#{failure.location}" }.join("\n")
      outcome = TelosMinitest.outcome(result)
      TelosEvents.write("case", file: file, names: names, place: [line.to_i], outcome: outcome, output: output)
      super
    end
  end
end

if TelosEvents::PATH
  TracePoint.new(:end) do |trace|
    next unless Module.instance_method(:name).bind(trace.self).call == "Minitest::CompositeReporter"

    trace.disable
    Minitest.singleton_class.prepend(TelosMinitest::Run)
    trace.self.prepend(TelosMinitest::Record)
  end.enable
end

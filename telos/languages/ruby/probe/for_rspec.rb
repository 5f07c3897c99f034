# Reports RSpec's results.
require_relative "events"

module TelosRSpec
  CANARIES = [
    proc { expect(1).to eq(2) },
    proc { expect(1).not_to eq(1) },
    proc { expect(1).to be(2) },
    proc { expect([1]).to include(2) },
    proc { expect("a").to match(/b/) },
    proc { expect { 1 }.to raise_error(KeyError) },
  ].freeze
  OUTCOMES = { passed: "passed", pending: "skipped" }.freeze

  def self.outcome(example)
    OUTCOMES.fetch(example.execution_result.status, "failed")
  end

  def self.example_finished(notification)
    example = notification.example
    groups = example.example_group.parent_groups.reverse.map(&:description)
    # A description that RSpec makes from the matcher depends on how far the example got.
    name = example.metadata[:description_args].first || "example"
    error = example.execution_result.exception
    TelosEvents.write(
      "case",
      file: example.metadata[:rerun_file_path],
      names: [*groups, name].map { |part| TelosEvents.steady(part) },
      place: example.metadata[:scoped_id].split(":").map(&:to_i),
      outcome: outcome(example),
      output: error && "#{error.class}: #{TelosEvents.text(error.message)}\n#{example.location}"
    )
  end

  # They run apart from the project's examples, so that they leave the exit status alone and no filter hides them.
  def self.run_canaries
    group = RSpec::Core::ExampleGroup.describe(TelosEvents::CANARY)
    CANARIES.each do |body|
      example = group.it(TelosEvents::CANARY, &body)
      example.run(group.new, RSpec::Core::NullReporter)
      TelosEvents.write("canary", outcome: outcome(example))
    end
  end

  # A file that does not load makes RSpec want to quit, and the report then has no end.
  module Run
    def with_suite_hooks
      reporter.register_listener(TelosRSpec, :example_finished)
      super() do
        statuses = yield
        TelosRSpec.run_canaries
        TelosEvents.write("end") unless RSpec.world.wants_to_quit
        statuses
      end
    end
  end
end

TelosEvents.start
RSpec::Core::Configuration.prepend(TelosRSpec::Run)

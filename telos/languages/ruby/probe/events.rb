# Writes what a runner does as lines of JSON. It loads no library, since the project's bundle may want another version.
module TelosEvents
  PATH = ENV["TELOS_EVENTS"]
  CANARY = ENV["TELOS_CANARY"]

  # From here on, a runner that a test starts in another process reports nothing.
  def self.start
    ENV.delete("TELOS_EVENTS")
    ENV.delete("TELOS_CANARY")
    @log ||= File.open(PATH, "a").tap { |file| file.sync = true }
  end

  def self.write(event, fields = {})
    pairs = fields.merge(event: event).map { |name, value| "#{json(name)}:#{json(value)}" }
    @log.write("{#{pairs.join(",")}}\n".b)
  end

  # An address differs from run to run, so it cannot be part of an id.
  def self.steady(name)
    text(name).gsub(/0x\h{8,}/, "0x")
  end

  def self.text(value)
    value.to_s.dup.force_encoding("UTF-8").scrub
  end

  def self.json(value)
    case value
    when Array then "[#{value.map { |item| json(item) }.join(",")}]"
    when Integer then value.to_s
    else "\"#{text(value).gsub(/["\\\x00-\x1f]/) { |char| format("\\u%04x", char.ord) }}\""
    end
  end
end

-- wrk script: posts the files named after `--` in turn, and prints one line of figures.
local requests, turn = {}, 0

function init(arguments)
  for index, path in ipairs(arguments) do
    local file = assert(io.open(path, "rb"))
    local body = file:read("*a")
    file:close()
    requests[index] = wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local e = summary.errors
  local failed = e.connect + e.read + e.write + e.status + e.timeout
  print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), failed)
end

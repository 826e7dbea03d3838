-- wrk's script. Arguments: a file of requests ("tokens<TAB>what the response must hold<TAB>body"), and a mode.
-- "any" sends them at random. "sequence" sends them in a cycle, filling in <key>, <task>, <claim> and <outcome>. It needs
-- a thread for each connection, and gives the threads the tokens in turn. A thread stops at an empty queue, and says so.
local threads, steps, step, ids, sent = {}, {}, 1, {}, 0
failures = 0

function setup(thread)
  table.insert(threads, thread)
  thread:set("number", #threads)
end

local function post(token, body)
  return wrk.format("POST", nil, { ["Content-Type"] = "application/json", Authorization = "Bearer " .. token }, body)
end

local function own(tokens)
  local each = {}
  for token in tokens:gmatch("[^,]+") do
    table.insert(each, token)
  end
  return each[1 + number % #each]
end

function init(args)
  sequence, run = args[2] == "sequence", args[3]
  for line in io.lines(args[1]) do
    local tokens, expected, body = line:match("([^\t]+)\t([^\t]+)\t(.+)")
    local token = own(tokens)
    table.insert(steps, { token = token, expected = expected, body = body, request = post(token, body) })
  end
end

function request()
  if not sequence then
    return steps[math.random(#steps)].request
  end
  sent = sent + 1
  ids.key = run .. "-" .. number .. "-" .. sent
  return post(steps[step].token, (steps[step].body:gsub("<(%a+)>", ids)))
end

function response(status, _, body)
  if body:find('"NOTHING_TO_CLAIM"', 1, true) then
    io.write("empty\n")
    io.flush()
    wrk.thread:stop()
  elseif status ~= 200 or body:find('"errors":', 1, true) or not body:find(steps[step].expected, 1, true) then
    failures, step = failures + 1, 1
  elseif sequence then
    for id_name, id in body:gmatch('"(%a+)Id":"([%x-]+)"') do
      ids[id_name] = id
    end
    step = step % #steps + 1
  end
end

function done(summary, latency)
  local failed = summary.errors.connect + summary.errors.read + summary.errors.write + summary.errors.timeout
  for _, thread in ipairs(threads) do
    failed = failed + thread:get("failures")
  end
  local rate = summary.requests / summary.duration * 1e6
  local result = '{"requests": %d, "rate": %f, "p99": %f, "failures": %d}'
  print(string.format(result, summary.requests, rate, latency:percentile(99) / 1000, failed))
end

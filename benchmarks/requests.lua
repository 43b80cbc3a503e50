-- wrk ... -- FILE PREFIX PASSES. FILE has a path and a body on each line, which are sent in turn.
-- With PASSES above 0, wrk stops after that many rounds and prints the rate itself.
local ffi = require("ffi")
ffi.cdef("typedef struct { long s, ns; } moment; int clock_gettime(int, moment *);")

local function now()
  local moment = ffi.new("moment")
  ffi.C.clock_gettime(0, moment)
  return tonumber(moment.s) + tonumber(moment.ns) / 1e9
end

local prepared, sent, answered, began = {}, 0, 0, nil

function init(args)
  -- wrk.format would order the headers anew on each run, and then no request would come again.
  local form = "POST %s%s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n"
    .. "Authorization: Bearer benchmark-key-0123456789\r\nContent-Length: %d\r\n\r\n"
  for line in io.lines(args[1]) do
    local path, body = line:match("(%S+) (.*)")
    prepared[#prepared + 1] = form:format((args[2]:gsub("/$", "")), path, wrk.host, #body) .. body
  end
  local wanted = tonumber(args[3]) * #prepared
  if wanted > 0 then
    function response(status)
      answered = answered + 1
      if status ~= 200 then print("Non-2xx: " .. status) os.exit(1) end
      if answered == wanted then print("Requests/sec: " .. answered / (now() - began)) os.exit(0) end
    end
  end
end

function request()
  if sent <= 1 then began = now() end -- the first call is wrk's own check of the script
  sent = sent + 1
  return prepared[sent % #prepared + 1]
end

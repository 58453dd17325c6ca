-- Counts the large batches that the workers have in flight, and searches for the
-- number of them beyond which the fleet gets no faster.
--
-- KEYS  1 a hash: the search's state, and '@' .. token -> when that batch stops counting
-- ARGV  1 'ask', 'join' or 'leave', 2 the batch's token, 3 the time in milliseconds,
--       4 the fewest lanes, 5 the most, 6 for 'leave', the orders that the batch decided
-- Returns 0 if 'ask' finds no lane free, else 1.
local key, op, lane = KEYS[1], ARGV[1], '@' .. ARGV[2]
local now, fewest, most, orders = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
local COUNTS_FOR, FORGET_AFTER = 1000, 5000
-- A third more lanes must be this much faster to be kept.
local GAIN = 1.15

local function trial(lanes, last_lanes, last_rate)
  return { lanes = lanes, since = now, orders = 0, batches = 0, overruns = 0, last_lanes = last_lanes, last_rate = last_rate }
end

local state, in_flight, overruns = trial(fewest, 0, 0), 0, 0
local fields = redis.call('HGETALL', key)
for i = 1, #fields, 2 do
  local field, value = fields[i], tonumber(fields[i + 1])
  if state[field] then
    state[field] = value
  elseif value <= now then
    overruns = overruns + redis.call('HDEL', key, field)
  elseif field ~= lane then
    in_flight = in_flight + 1
  end
end
state.overruns = state.overruns + overruns

local refused = op == 'ask' and in_flight >= state.lanes
if op == 'leave' then
  redis.call('HDEL', key, lane)
  state.orders, state.batches = state.orders + orders, state.batches + math.min(orders, 1)
elseif not refused then
  redis.call('HSET', key, lane, string.format('%.0f', now + COUNTS_FOR))
end

-- Each number of lanes is tried for four batches a lane, and compared with the one before.
-- A batch that outlasted its count shows overload, whatever the rates say.
if state.batches >= 4 * state.lanes and now > state.since then
  local lanes, rate = state.lanes, state.orders / (now - state.since)
  local more_is_faster = rate * GAIN >= state.last_rate
  if lanes > state.last_lanes then
    more_is_faster = rate >= state.last_rate * GAIN
  elseif lanes < state.last_lanes then
    more_is_faster = state.last_rate >= rate * GAIN
  end
  local wanted = more_is_faster and state.overruns == 0 and math.ceil(lanes * 4 / 3) or math.floor(lanes * 3 / 4)
  state = trial(math.max(fewest, math.min(wanted, most)), lanes, rate)
end

local values = {}
for field, value in pairs(state) do
  values[#values + 1], values[#values + 2] = field, string.format('%.3f', value)
end
redis.call('HSET', key, unpack(values))
redis.call('PEXPIRE', key, FORGET_AFTER)
return refused and 0 or 1

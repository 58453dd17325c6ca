-- Creates a consumer group if it is missing.
--
-- KEYS  1 the stream, 2 the group's incarnation
-- ARGV  1 the group, 2 a fresh incarnation
-- Returns the group's incarnation.
local reply = redis.pcall('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0', 'MKSTREAM')
if reply.err and not reply.err:find('BUSYGROUP') then return reply end

local known = reply.err and redis.call('GET', KEYS[2])
if known then return known end
redis.call('SET', KEYS[2], ARGV[2])
return ARGV[2]

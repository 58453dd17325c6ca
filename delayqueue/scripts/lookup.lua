-- Describes one entry.
--
-- ARGV  3 id
-- Returns {due, time left on its lease, attempts, note}, each a string that is
-- empty where it does not apply.
local id = ARGV[3]
local token = call('HGET', leased, id)
return {
  call('ZSCORE', token and parked or waiting, id) or '',
  token and string.format('%.0f', (call('ZSCORE', leases, token) or clock() - 1) - clock()) or '',
  call('HGET', attempts, id) or '',
  call('HGET', notes, id) or '',
}

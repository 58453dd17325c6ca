-- Counts a shard's entries.
--
-- ARGV  3 the caller's time
-- Returns {waiting, due, leased, backing off, the earliest time or 0}.
return {
  call('ZCARD', waiting),
  call('ZCOUNT', waiting, '-inf', ARGV[3]),
  call('HLEN', leased),
  call('HLEN', attempts),
  first_score(waiting) or 0,
}

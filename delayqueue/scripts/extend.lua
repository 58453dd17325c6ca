-- Lengthens a token's lease, unless its entries have been put back.
--
-- ARGV  3 token, 4 the lease's length from now
-- Returns 1 if the token still holds entries, else 0.
if not call('ZSCORE', leases, ARGV[3]) then return 0 end
call('ZADD', leases, 'GT', clock() + ARGV[4], ARGV[3])
return 1

# shellcheck shell=bash
# Drift is found and explained.

heading "Two hosts drift"
say "Somebody edits /etc/motd on berlin/db, and downgrades openssl on lyon/web."
echo "Edited by hand" >sites/berlin/db/root/etc/motd
install_package sites/lyon/web/root openssl 3.0.11-1~deb12u2
await check_is berlin motd out-of-sync
await check_is lyon openssl out-of-sync
show muster status
show muster why berlin
expect_shown db /etc/motd
show muster why lyon
expect_shown 3.0.11 3.0.15

say "Both are put right, and the next audits confirm it."
echo "Managed by Muster" >sites/berlin/db/root/etc/motd
install_package sites/lyon/web/root openssl 3.0.15-1~deb12u1
await check_is berlin motd in-sync
await check_is lyon openssl in-sync
show muster subcloud list

suggest "echo oops > sites/osaka/web/root/etc/motd" "cause a drift"
suggest "muster why osaka" "and have it explained"

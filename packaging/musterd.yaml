# The keys are the flags of musterd(8). After a change: systemctl restart musterd
data: /var/lib/muster

# The address that join tokens carry. Agents keep it, so give a name before the first one joins.
#advertise: [hub.example.org:7441]

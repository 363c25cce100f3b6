# Installs the agent on each host of the inventory, and joins those that have not joined yet.
#
#   ansible-playbook -i INVENTORY join.yaml -e muster_deb=muster-agent_0.1.0_amd64.deb
#
# muster_deb          The agent's package, on the machine that runs Ansible
# muster_subcloud     The host's site
# muster_agent_flags  Optional: further flags for the agent, such as --read-only
# muster_admin_host   Optional: where `muster` runs as an admin; the default is localhost
- name: Install and join Muster agents
  hosts: all
  become: true
  gather_facts: false
  vars:
    identity: /var/lib/muster-agent/identity.json
    token_file: /etc/muster/join-token

  tasks:
    - name: Make the configuration folder
      ansible.builtin.file: {path: /etc/muster, state: directory, mode: "0755"}

    - name: Set the agent's flags
      ansible.builtin.copy:
        dest: /etc/muster/agent.env
        content: |
          AGENT_FLAGS="--name {{ inventory_hostname }} {{ muster_agent_flags | default('') }}"
        mode: "0644"
      register: flags

    - name: Copy the package
      ansible.builtin.copy: {src: "{{ muster_deb }}", dest: /var/cache/muster-agent.deb, mode: "0644"}

    - name: Install the package
      ansible.builtin.apt: {deb: /var/cache/muster-agent.deb}

    - name: Look for an identity
      ansible.builtin.stat: {path: "{{ identity }}"}
      register: joined

    # Each host gets a token of its own, good for one join. It travels only as a file's content.
    - name: Join
      when: not joined.stat.exists
      block:
        - name: Make a token
          ansible.builtin.command:
            argv: [muster, join-token, create, --subcloud, "{{ muster_subcloud }}", --ttl, 15m]
          delegate_to: "{{ muster_admin_host | default('localhost') }}"
          register: token
          changed_when: true
          failed_when: false
          no_log: true

        - name: Say why there is no token
          ansible.builtin.fail: {msg: "{{ token.stderr | default(token.msg, true) }}"}
          when: token.rc != 0

        - name: Hand it to the agent
          ansible.builtin.copy: {dest: "{{ token_file }}", content: "{{ token.stdout }}", mode: "0600"}
          no_log: true

        - name: Start the agent with it
          ansible.builtin.systemd: {name: muster-agent, state: restarted}

        - name: Wait for the join
          ansible.builtin.wait_for:
            path: "{{ identity }}"
            timeout: 120
            msg: The agent has not joined; see `journalctl -u muster-agent` on the host
      always:
        - name: Remove the token
          ansible.builtin.file: {path: "{{ token_file }}", state: absent}

    - name: Keep the agent running
      ansible.builtin.systemd:
        name: muster-agent
        enabled: true
        state: "{{ 'restarted' if flags.changed and joined.stat.exists else 'started' }}"

---
# Record one service on every host at once, and merge the profiles into one report.
#
#   ansible-playbook -i INVENTORY contrib/ansible/profile.yml -e service=redis-server
#
# docs/install.md lists the variables.

- name: Prepare
  hosts: localhost
  connection: local
  gather_facts: false
  become: false
  vars:
    work_dir: "{{ lookup('env', 'PWD') }}"
  tasks:
    - name: Settle the paths
      ansible.builtin.set_fact:
        binary_path: >-
          {{ [work_dir, binary | default(playbook_dir ~ '/../../build/attach-prof-static')]
             | path_join | realpath }}
        machine: "{{ lookup('pipe', 'uname -m') }}"
        results_path: >-
          {{ [work_dir, results | default('profiles-' ~ now(fmt='%Y%m%d-%H%M%S'))] | path_join }}

    # Bytes 18 and 19 of an ELF file say what it runs on. Of two for one machine the last counts.
    - name: See which machines there is a static binary for
      ansible.builtin.shell: |
        for suffix in -x86_64 -aarch64 ''; do
            case $(od -An -tx1 -j18 -N2 {{ binary_path | quote }}$suffix 2>/dev/null) in
            ' 3e 00') echo "x86_64: '$suffix'" ;;
            ' b7 00') echo "aarch64: '$suffix'" ;;
            esac
        done
      register: found
      changed_when: false

    - name: Note the suffix of each
      ansible.builtin.set_fact:
        suffixes: "{{ found.stdout | from_yaml or {} }}"

    - name: Check the one that is to merge the profiles
      ansible.builtin.assert:
        that: machine in suffixes
        fail_msg: >-
          {{ binary_path }} is missing, or is not for this machine ({{ machine }}):
          run contrib/setup static, or set -e binary=PATH
        quiet: true

    - name: Make the directory for the results
      ansible.builtin.file:
        path: "{{ results_path }}/hosts"
        state: directory
        mode: "0755"

- name: Record
  hosts: all
  gather_facts: false
  vars:
    profile_path: "{{ hostvars.localhost.results_path }}/hosts/{{ inventory_hostname }}.pb.gz"
    binary_path: "{{ hostvars.localhost.binary_path }}"
    suffixes: "{{ hostvars.localhost.suffixes }}"
    record_seconds: "{{ seconds | default(10) | int }}"
    ansible_async_dir: "{{ scratch.path | default('~/.ansible_async') }}"
  tasks:
    - name: Record, fetch and clean up
      block:
        - name: Make a private directory
          ansible.builtin.tempfile:
            state: directory
            prefix: attach-prof.
            path: "{{ remote_dir | default(omit) }}"
          register: scratch
          ignore_unreachable: true

        - name: Give up on a host that cannot be reached
          ansible.builtin.fail:
            msg: "{{ scratch.msg }}"
          when: scratch.unreachable | default(false)

        - name: Ask for the architecture
          ansible.builtin.command: uname -m
          register: uname
          changed_when: false

        - name: Give up on a host that has no static binary
          ansible.builtin.fail:
            msg: >-
              {{ binary_path }}-{{ uname.stdout }} has not been built:
              run contrib/setup static {{ uname.stdout }}
          when: uname.stdout not in suffixes

        - name: Copy the static binary
          ansible.builtin.copy:
            src: "{{ binary_path }}{{ suffixes[uname.stdout] }}"
            dest: "{{ scratch.path }}/attach-prof"
            mode: "0700"

        # Status 3 means that nothing matches. Any other trouble is for the recording to report.
        - name: Find the service, as a process name or a systemd unit
          ansible.builtin.shell: |
            for option in --name --unit; do
                ./attach-prof check $option {{ service | quote }} >/dev/null 2>&1
                [ $? -eq 3 ] || { echo $option; exit; }
            done
            echo {{ service | quote }} is not running >&2
            exit 3
          args:
            chdir: "{{ scratch.path }}"
          register: selector
          changed_when: false

        # In the background, so that Ansible's limit on forks does not make hosts take turns.
        - name: Start recording
          ansible.builtin.command:
            argv: >-
              {{ [scratch.path ~ '/attach-prof', '-q', '-s', selector.stdout, service,
                  '-d', record_seconds | string, '-o', scratch.path ~ '/profile.pb.gz']
                 + options | default('') | split }}
          async: "{{ record_seconds | int + 120 }}"
          poll: 0
          register: recording
          changed_when: false

        - name: Wait for the recording
          ansible.builtin.async_status:
            jid: "{{ recording.ansible_job_id }}"
          register: job
          until: job.finished
          retries: "{{ record_seconds | int + 120 }}"
          delay: 1

        - name: Fetch the profile
          ansible.builtin.fetch:
            src: "{{ scratch.path }}/profile.pb.gz"
            dest: "{{ profile_path }}"
            flat: true

        - name: Count the host in
          ansible.builtin.set_fact:
            fetched: "{{ profile_path }}"

      rescue:
        - name: Note why the host failed
          ansible.builtin.set_fact:
            failure: >-
              {{ ansible_failed_result.stderr | default('', true)
                 or ansible_failed_result.module_stderr | default('', true)
                 or ansible_failed_result.msg | default('unknown') }}

      always:
        - name: Remove the private directory
          ansible.builtin.file:
            path: "{{ scratch.path }}"
            state: absent
          when: scratch.path is defined

- name: Merge
  hosts: localhost
  connection: local
  gather_facts: false
  become: false
  vars:
    fleet: "{{ groups.all | map('extract', hostvars) | list }}"
    profiles: "{{ fleet | selectattr('fetched', 'defined') | map(attribute='fetched') | list }}"
  tasks:
    - name: List the hosts that failed
      ansible.builtin.copy:
        dest: "{{ results_path }}/failed.txt"
        mode: "0644"
        content: |
          {% for host in fleet if host.fetched is not defined %}
          {{ host.inventory_hostname }}: {{ host.failure | default('no answer') | trim }}
          {% endfor %}

    - name: Merge the profiles
      ansible.builtin.command:
        argv: >-
          {{ [binary_path ~ suffixes[machine], 'report', '-o', 'report.html', '-o', 'merged.pb.gz',
              '--'] + profiles }}
        chdir: "{{ results_path }}"
      register: merged
      changed_when: true
      when: profiles | length > 0

    - name: Show the summary
      ansible.builtin.debug:
        msg:
          summary: "{{ merged.stdout_lines | default([]) }}"
          failed: "{{ lookup('file', results_path ~ '/failed.txt').splitlines() }}"
          results: "{{ results_path }}"
      failed_when: profiles | length == 0

# After a change, run ./dev docs. Tests hold these rows against the code.
promises:
  columns:
    promise: Promise
    names: Test
  rows:
  - promise: A container on a served network has no other way out, even once postern is killed
    names: [test_nothing_goes_around_postern]
  - promise: A labelled pod is confined or does not start, whoever creates it
    names: [test_the_escape_suite_passes_from_a_job, test_what_cannot_be_confined_is_refused_and_leaves_the_node_alone]
  - promise: A name that is not allowed reaches no resolver
    names: [test_a_denied_name_gets_a_refusal_and_is_never_sent_upstream]
  - promise: The host that was judged is the one that is reached
    names: [test_names_that_disagree_are_refused_though_both_are_allowed, test_the_name_is_dialled_and_never_the_address_that_the_client_chose]
  - promise: An allowed name cannot lead to a loopback or link-local address
    names: [test_an_allowed_name_cannot_lead_to_a_forbidden_address]
  - promise: Origins are verified before they are sent anything
    names: [test_an_origin_that_cannot_be_verified_is_sent_nothing]
  - promise: No spelling of a path or of framing gets past a rule
    names: [test_a_path_cannot_climb_out_of_its_rule, test_ambiguous_framing_gets_400_and_a_close]
  - promise: Nor does a spelling of a GraphQL operation or an RPC call
    names: [test_a_write_does_not_pass_for_a_read, test_a_batch_or_a_second_key_hides_no_call]
  - promise: A credential goes only where it is bound, and the workload does not get it
    names: [test_a_credential_goes_only_to_its_host_port_and_path, test_real_clients_authenticate_and_no_secret_shows_anywhere]
  - promise: The operator chooses where model calls go
    names: [test_the_operator_chooses_where_a_model_call_goes]
  - promise: A quota is never overshot, by concurrent uploads or across processes
    names: [test_concurrent_streams_never_overshoot, test_two_processes_hold_a_quota_and_a_budget_across_a_kill]
  - promise: An authorizer that does not clearly agree refuses, and is sent no credential
    names: [test_any_other_answer_refuses, test_the_caller_and_the_request_but_no_credential]
  - promise: What a reload revokes is cut
    names: [test_a_revoked_download_is_cut_and_its_neighbour_goes_on]
  - promise: No policy, grant or redirect gets past a [ceiling](../reference/ceiling.md)
    names: [test_hosts_binaries_and_rules_count_whatever_the_policy_waives, test_redirects_addresses_paths_and_long_forms_are_held_to_it]
  - promise: A reload also revokes what an earlier server still carries after a take-over
    names: [test_the_new_policy_and_later_reloads_revoke_what_earlier_servers_carry]
  - promise: A team's refused file holds up no revocation, of another team or of its own grants
    names: [test_a_typo_keeps_one_teams_files_and_the_others_are_applied, test_a_stale_workload_loses_what_the_configuration_takes_from_it]
  - promise: A workload cannot grant itself anything, or change what an open [question](../reference/approvals.md)
      would grant
    names: [test_no_sequence_of_requests_grants_anything_or_changes_a_question, test_a_sandbox_finds_neither_the_grants_nor_a_socket_to_answer_at]
  - promise: No grant lifts a deny rule, an address rule or a credential's binding
    names: [test_what_no_grant_lifts_is_never_asked_about]
  - promise: No sandbox reaches [the console](../reference/console.md#the-lock), and no other page
      can use it
    names: [test_no_sandbox_reaches_the_console_whichever_started_first, test_every_data_request_needs_the_token_and_this_origin]
  - promise: A sandbox reaches no file, program, host or model that it was not granted, on any [backend](../reference/backends.md)
    names: [test_all_four_gates_hold_and_each_opens_for_its_control, test_files_that_were_not_granted_cannot_be_read_or_changed, test_posterns_own_files_stay_its_own_even_inside_a_grant]
  - promise: What a sandbox leaves in `.git` cannot make git on the host run a program
    names: [test_gits_hooks_and_configuration_are_read_only_unless_granted, test_git_commits_and_pushes_with_a_token_that_it_never_holds]
  - promise: Nothing of a container's image runs before it is confined
    names: [test_the_container_has_no_network_and_nothing_of_the_image_runs_unconfined]
  - promise: Root in a virtual machine gains only what the policy gives to all binaries together
    names: [test_root_in_the_guest_gains_only_what_all_binaries_have_together]
  - promise: A limit on a sandbox is in force, or nothing is run
    names: [test_the_limits_hold_and_without_them_the_same_work_passes, test_a_limit_that_cannot_be_enforced_is_refused]
  - promise: No sandbox outlasts postern
    names: [test_nothing_is_left_when_postern_is_killed]
  - promise: A cut reply never looks complete
    names: [test_a_cut_reply_never_looks_complete]
  - promise: A workload cannot forge a record or a series, or write to the operator's terminal
    names: [test_a_workloads_text_cannot_forge_a_record_or_a_series, test_colour_is_for_terminals_and_never_the_workloads]
  - promise: One source address cannot take more than [its share](../reference/workloads.md#shares)
      of connections, descriptors, buffers, windows or lookups
    names: [test_a_source_cannot_take_all_descriptors_by_connections_or_by_streams, test_connections_are_capped_for_each_source_and_in_all,
      test_a_source_that_holds_its_share_of_bytes_harms_only_itself, test_stalled_transfers_are_charged_to_their_source_and_stop_nobody,
      test_a_source_whose_names_never_resolve_keeps_only_itself_waiting]
  - promise: Nor can it stall another with bodies that inflate, cost it an audit record, or move its
      prompts to a fallback
    names: [test_a_flood_of_bodies_that_inflate_holds_up_no_other_source, test_decoders_are_charged_and_wait_for_room,
      test_a_source_that_fills_the_logs_queue_loses_only_its_own, test_a_cooldown_is_only_for_whoever_met_the_failure]
taints:
  columns:
    promise: That holds
    names: Test
  rows:
  - promise: for curl, git, MCP, a name lookup, flows that were opened beforehand, and the next model
      call
    names: [test_a_private_record_stays_in]
  - promise: with no window, across workers and runs
    names: [test_no_private_byte_wins_the_race]
  - promise: across replicas that share a store
    names: [test_a_taint_binds_every_replica]
  - promise: after a kill, and after the key is taken out of the policy
    names: [test_only_clearing_ends_a_taint]
  - promise: if the taint cannot be saved
    names: [test_a_response_whose_taint_cannot_be_saved_is_withheld]
architecture:
  columns:
    promise: The design says
    names: Test
  rows:
  - promise: One driver decides for the server and for offline commands
    names: [test_the_server_and_explain_agree]
  - promise: "`authorize` has no effect, and nothing is sent before `commit`"
    names: [IsNeitherCommittedByAuthorizingNorSentBeforeThat]
  - promise: "`commit` runs once"
    names: [CommitsOnceAcrossARewriteARetryAndAReload]
  - promise: Nothing passes undecided
    names: [AWaitHoldsEverythingBackUntilItsResultComes, ThatCannotBeAuthorizedAgainAtOnceIsRevoked]
  - promise: A wait ends at its deadline, with its client, and with its flow
    names: [AtItsDeadlineAWaitIsARefusal, AClientThatLeavesCancelsTheWait, AReloadThatRevokesTheFlowCancelsTheWait]
  - promise: Every refusal passes one point
    names: [HasADenialOfItsHostOrOfItsRequestWaivedAtOnePoint]
  - promise: Masking sees a response first
    names: [ShowsAResponseToMaskingFirst]
  - promise: A body is pulled only when its receiver has room
    names: [test_a_reader_that_stops_holds_the_writer_back_and_loses_nothing]
  - promise: No two sources share a connection to an origin
    names: [test_an_origin_that_closes_one_addresses_connection_cuts_nothing_of_anothers]
  - promise: A reload that fails changes nothing
    names: [test_a_file_that_does_not_validate_changes_nothing, test_a_reload_that_is_refused_leaves_the_networks_as_they_were]
  - promise: A state that narrows has its flows authorized again
    names: [IsAuthorizedAgainWhenItsWorkloadsStateNarrows]
  - promise: A take-over that fails loses nothing
    names: [test_a_successor_that_fails_leaves_the_old_server_as_it_was]
  - promise: A costly body is judged off the worker, and a reload reaches it there
    names: [test_a_flood_of_bodies_that_inflate_holds_up_no_other_source, TakesNoAnswerFromOffTheWorkerThatAReloadHasOutdated, IsNotSentWhileItsCostlyBodyIsJudgedAgain]
  - promise: Sources take turns, on a worker and in a pool
    names: [ABusyLaneKeepsAnotherWaitingForOneTurn, SourcesTakeTurns]
  - promise: A waiter runs from the loop, and destroying its task cancels it
    names: [ResumesFromTheLoopAndNeverInsideNotify, IsCancelledByItsDestructionEvenWhenReadyToRun]

BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('f4a9b2c7d1e6');
CREATE TABLE "assessments" (
	assessment_id VARCHAR(50) NOT NULL, 
	trace_id VARCHAR(50) NOT NULL, 
	name VARCHAR(250) NOT NULL, 
	assessment_type VARCHAR(20) NOT NULL, 
	value TEXT NOT NULL, 
	error TEXT, 
	created_timestamp BIGINT NOT NULL, 
	last_updated_timestamp BIGINT NOT NULL, 
	source_type VARCHAR(50) NOT NULL, 
	source_id VARCHAR(250), 
	run_id VARCHAR(32), 
	span_id VARCHAR(50), 
	rationale TEXT, 
	overrides VARCHAR(50), 
	valid BOOLEAN NOT NULL, 
	assessment_metadata TEXT, 
	experiment_id INTEGER, 
	trace_timestamp_ms BIGINT, 
	aggregate_value FLOAT, 
	is_numeric_value BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT assessments_pk PRIMARY KEY (assessment_id), 
	CONSTRAINT fk_assessments_trace_id FOREIGN KEY(trace_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE budget_policies (
	budget_policy_id VARCHAR(36) NOT NULL, 
	budget_unit VARCHAR(32) NOT NULL, 
	budget_amount FLOAT NOT NULL, 
	duration_unit VARCHAR(32) NOT NULL, 
	duration_value INTEGER NOT NULL, 
	target_scope VARCHAR(32) NOT NULL, 
	budget_action VARCHAR(32) NOT NULL, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, target_value VARCHAR(255), 
	CONSTRAINT budget_policies_pk PRIMARY KEY (budget_policy_id)
);
CREATE TABLE "datasets" (
	dataset_uuid VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(500) NOT NULL, 
	digest VARCHAR(36) NOT NULL, 
	dataset_source_type VARCHAR(36) NOT NULL, 
	dataset_source TEXT NOT NULL, 
	dataset_schema TEXT, 
	dataset_profile TEXT, 
	CONSTRAINT dataset_pk PRIMARY KEY (experiment_id, name, digest), 
	CONSTRAINT fk_datasets_experiment_id_experiments FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE
);
CREATE TABLE endpoint_bindings (
	endpoint_id VARCHAR(36) NOT NULL, 
	resource_type VARCHAR(50) NOT NULL, 
	resource_id VARCHAR(255) NOT NULL, 
	created_at BIGINT NOT NULL, 
	created_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), display_name VARCHAR(255), 
	CONSTRAINT endpoint_bindings_pk PRIMARY KEY (endpoint_id, resource_type, resource_id), 
	CONSTRAINT fk_endpoint_bindings_endpoint_id FOREIGN KEY(endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE CASCADE
);
CREATE TABLE endpoint_model_mappings (
	mapping_id VARCHAR(36) NOT NULL, 
	endpoint_id VARCHAR(36) NOT NULL, 
	model_definition_id VARCHAR(36) NOT NULL, 
	weight FLOAT NOT NULL, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, linkage_type VARCHAR(64) DEFAULT 'PRIMARY' NOT NULL, fallback_order INTEGER, 
	CONSTRAINT endpoint_model_mappings_pk PRIMARY KEY (mapping_id), 
	CONSTRAINT fk_endpoint_model_mappings_endpoint_id FOREIGN KEY(endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE CASCADE, 
	CONSTRAINT fk_endpoint_model_mappings_model_definition_id FOREIGN KEY(model_definition_id) REFERENCES model_definitions (model_definition_id)
);
CREATE TABLE endpoint_tags (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(5000), 
	endpoint_id VARCHAR(36) NOT NULL, 
	CONSTRAINT endpoint_tag_pk PRIMARY KEY ("key", endpoint_id), 
	CONSTRAINT fk_endpoint_tags_endpoint_id FOREIGN KEY(endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE CASCADE
);
CREATE TABLE "endpoints" (
	endpoint_id VARCHAR(36) NOT NULL, 
	name VARCHAR(255), 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	routing_strategy VARCHAR(64), 
	fallback_config_json TEXT, 
	experiment_id INTEGER, 
	usage_tracking BOOLEAN DEFAULT '0' NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT endpoints_pk PRIMARY KEY (endpoint_id), 
	CONSTRAINT fk_endpoints_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE SET NULL, 
	CONSTRAINT uq_endpoints_workspace_name UNIQUE (workspace, name)
);
CREATE TABLE entity_associations (
	association_id VARCHAR(36) NOT NULL, 
	source_type VARCHAR(36) NOT NULL, 
	source_id VARCHAR(36) NOT NULL, 
	destination_type VARCHAR(36) NOT NULL, 
	destination_id VARCHAR(36) NOT NULL, 
	created_time BIGINT, 
	CONSTRAINT entity_associations_pk PRIMARY KEY (source_type, source_id, destination_type, destination_id)
);
CREATE TABLE "evaluation_dataset_records" (
	dataset_record_id VARCHAR(36) NOT NULL, 
	dataset_id VARCHAR(36) NOT NULL, 
	inputs JSON NOT NULL, 
	expectations JSON, 
	tags JSON, 
	source JSON, 
	source_id VARCHAR(36), 
	source_type VARCHAR(255), 
	created_time BIGINT, 
	last_update_time BIGINT, 
	created_by VARCHAR(255), 
	last_updated_by VARCHAR(255), 
	input_hash VARCHAR(64) NOT NULL, outputs JSON, 
	CONSTRAINT evaluation_dataset_records_pk PRIMARY KEY (dataset_record_id), 
	CONSTRAINT fk_evaluation_dataset_records_dataset_id FOREIGN KEY(dataset_id) REFERENCES evaluation_datasets (dataset_id) ON DELETE CASCADE, 
	CONSTRAINT unique_dataset_input UNIQUE (dataset_id, input_hash)
);
CREATE TABLE evaluation_dataset_tags (
	dataset_id VARCHAR(36) NOT NULL, 
	"key" VARCHAR(255) NOT NULL, 
	value VARCHAR(5000), 
	CONSTRAINT evaluation_dataset_tags_pk PRIMARY KEY (dataset_id, "key"), 
	CONSTRAINT fk_evaluation_dataset_tags_dataset_id FOREIGN KEY(dataset_id) REFERENCES evaluation_datasets (dataset_id) ON DELETE CASCADE
);
CREATE TABLE "evaluation_datasets" (
	dataset_id VARCHAR(36) NOT NULL, 
	name VARCHAR(255) NOT NULL, 
	schema TEXT, 
	profile TEXT, 
	digest VARCHAR(64), 
	created_time BIGINT, 
	last_update_time BIGINT, 
	created_by VARCHAR(255), 
	last_updated_by VARCHAR(255), 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT evaluation_datasets_pk PRIMARY KEY (dataset_id)
);
CREATE TABLE "experiment_tags" (
	"key" VARCHAR(250) NOT NULL, 
	value TEXT, 
	experiment_id INTEGER NOT NULL, 
	CONSTRAINT experiment_tag_pk PRIMARY KEY ("key", experiment_id), 
	FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id)
);
INSERT INTO "experiment_tags" VALUES('mlflow.experimentKind','custom_model_development',1);
CREATE TABLE "experiments" (
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	artifact_location VARCHAR(256), 
	lifecycle_stage VARCHAR(32), 
	creation_time BIGINT, 
	last_update_time BIGINT, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT experiment_pk PRIMARY KEY (experiment_id), 
	CONSTRAINT experiments_lifecycle_stage CHECK (lifecycle_stage IN ('active', 'deleted')), 
	CONSTRAINT uq_experiments_workspace_name UNIQUE (workspace, name)
);
INSERT INTO "experiments" VALUES(0,'Default','OUTPUT/mlruns/0','active',1798199063109,1798199063109,'default');
INSERT INTO "experiments" VALUES(1,'released','file://OUTPUT/mlartifacts','active',1798199063119,1798199063119,'default');
CREATE TABLE guardrail_configs (
	endpoint_id VARCHAR(36) NOT NULL, 
	guardrail_id VARCHAR(36) NOT NULL, 
	execution_order INTEGER, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT guardrail_configs_pk PRIMARY KEY (endpoint_id, guardrail_id), 
	CONSTRAINT fk_guardrail_configs_endpoint_id FOREIGN KEY(endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE CASCADE, 
	CONSTRAINT fk_guardrail_configs_guardrail_id FOREIGN KEY(guardrail_id) REFERENCES guardrails (guardrail_id) ON DELETE CASCADE
);
CREATE TABLE guardrails (
	guardrail_id VARCHAR(36) NOT NULL, 
	name VARCHAR(255) NOT NULL, 
	scorer_id VARCHAR(36) NOT NULL, 
	scorer_version INTEGER NOT NULL, 
	stage VARCHAR(32) NOT NULL, 
	action VARCHAR(32) NOT NULL, 
	action_endpoint_id VARCHAR(36), 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT guardrails_pk PRIMARY KEY (guardrail_id), 
	CONSTRAINT fk_guardrails_scorer_version FOREIGN KEY(scorer_id, scorer_version) REFERENCES scorer_versions (scorer_id, scorer_version), 
	CONSTRAINT fk_guardrails_action_endpoint_id FOREIGN KEY(action_endpoint_id) REFERENCES endpoints (endpoint_id) ON DELETE SET NULL
);
CREATE TABLE input_tags (
	input_uuid VARCHAR(36) NOT NULL, 
	name VARCHAR(255) NOT NULL, 
	value VARCHAR(500) NOT NULL, 
	CONSTRAINT input_tags_pk PRIMARY KEY (input_uuid, name)
);
CREATE TABLE inputs (
	input_uuid VARCHAR(36) NOT NULL, 
	source_type VARCHAR(36) NOT NULL, 
	source_id VARCHAR(36) NOT NULL, 
	destination_type VARCHAR(36) NOT NULL, 
	destination_id VARCHAR(36) NOT NULL, step BIGINT DEFAULT '0' NOT NULL, 
	CONSTRAINT inputs_pk PRIMARY KEY (source_type, source_id, destination_type, destination_id)
);
CREATE TABLE issue_categories (
	issue_id VARCHAR(36) NOT NULL, 
	category_hash VARCHAR(64) NOT NULL, 
	category TEXT NOT NULL, 
	CONSTRAINT issue_categories_pk PRIMARY KEY (issue_id, category_hash), 
	CONSTRAINT fk_issue_categories_issue_id FOREIGN KEY(issue_id) REFERENCES issues (issue_id) ON DELETE CASCADE
);
CREATE TABLE issues (
	issue_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(250) NOT NULL, 
	description TEXT NOT NULL, 
	status VARCHAR(50) NOT NULL, 
	severity VARCHAR(50), 
	root_causes TEXT, 
	source_run_id VARCHAR(32), 
	categories TEXT, 
	created_timestamp BIGINT NOT NULL, 
	last_updated_timestamp BIGINT NOT NULL, 
	created_by VARCHAR(255), last_seen_timestamp BIGINT, last_updated_by VARCHAR(255), metadata TEXT, 
	CONSTRAINT issues_pk PRIMARY KEY (issue_id), 
	CONSTRAINT fk_issues_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE, 
	CONSTRAINT fk_issues_source_run_id FOREIGN KEY(source_run_id) REFERENCES runs (run_uuid) ON DELETE SET NULL
);
CREATE TABLE job_locks (
	lock_key VARCHAR(255) NOT NULL, 
	job_id VARCHAR(36) NOT NULL, 
	acquired_at BIGINT NOT NULL, 
	CONSTRAINT job_locks_pk PRIMARY KEY (lock_key), 
	CONSTRAINT fk_job_locks_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
CREATE TABLE "jobs" (
	id VARCHAR(36) NOT NULL, 
	creation_time BIGINT NOT NULL, 
	job_name VARCHAR(500) NOT NULL, 
	params TEXT NOT NULL, 
	timeout FLOAT, 
	status INTEGER NOT NULL, 
	result TEXT, 
	retry_count INTEGER NOT NULL, 
	last_update_time BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, status_details JSON, creator VARCHAR(255), executor_backend VARCHAR(255), lease_expires_at BIGINT, status_message TEXT, progress JSON, progress_updated_at BIGINT, token_hash VARCHAR(64), scoped_permissions JSON, next_attempt_at BIGINT, 
	CONSTRAINT jobs_pk PRIMARY KEY (id)
);
CREATE TABLE label_schemas (
	schema_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(250) NOT NULL, 
	type VARCHAR(16) NOT NULL, 
	instruction TEXT, 
	enable_comment BOOLEAN DEFAULT '0' NOT NULL, 
	input_type VARCHAR(32) NOT NULL, 
	input_config TEXT NOT NULL, 
	created_by VARCHAR(255), 
	created_time BIGINT NOT NULL, 
	last_update_time BIGINT NOT NULL, 
	is_default BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT label_schemas_pk PRIMARY KEY (schema_id), 
	CONSTRAINT fk_label_schemas_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE, 
	CONSTRAINT uq_label_schemas_exp_name UNIQUE (experiment_id, name)
);
CREATE TABLE "latest_metrics" (
	"key" VARCHAR(250) NOT NULL, 
	value FLOAT NOT NULL, 
	timestamp BIGINT, 
	step BIGINT NOT NULL, 
	is_nan BOOLEAN NOT NULL, 
	run_uuid VARCHAR(32) NOT NULL, 
	CONSTRAINT latest_metric_pk PRIMARY KEY ("key", run_uuid), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid), 
	CHECK (is_nan IN (0, 1))
);
INSERT INTO "latest_metrics" VALUES('accuracy',3.16666666666666651863e-01,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('macro_f1',2.31193926846100739069e-01,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('js_distance',0.344851553440094,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('kl_nats',4.86544320918619654925e-01,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('v_information_bits',4.77260221300336226479e-02,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',3.4508835375308988258e-01,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',4.86262500099837791101e-01,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',4.81325948640005663037e-02,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',0.35,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',7.59335760492831496337e-02,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('labels',540.0,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('cost',540.0,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('tie_rate',0.0,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('temperature',1.03215445727690902089e+00,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('fit_seconds',6.02062959997056168504e-02,1798199085478,0,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('train_loss',1.05831606734728467245e+00,1798199085478,2,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('dev_loss',1.06059046892940744832e+00,1798199085478,2,0,'14918770697949518e4a88700c07eb83');
INSERT INTO "latest_metrics" VALUES('accuracy',6.16666666666666696272e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('macro_f1',5.89206917113893724469e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('js_distance',3.07667643452684103078e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('kl_nats',3.94010321594153833935e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('v_information_bits',1.78624150936472381179e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',2.99393572565168131216e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',3.8526059355353936553e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',1.91247345204465096779e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',0.55,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',2.22930103493854392393e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('labels',1620.0,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('cost',1620.0,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('tie_rate',3.51851851851851873953e-02,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('temperature',7.07982293331666401314e-01,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('fit_seconds',4.23579859998426400125e-02,1798199085662,0,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('train_loss',9.57473874344262454449e-01,1798199085662,2,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('dev_loss',9.76552963058097800441e-01,1798199085662,2,0,'8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "latest_metrics" VALUES('accuracy',0.65,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('macro_f1',6.34462963566978732643e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('js_distance',2.97460717335343349798e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('kl_nats',3.64782400312833487987e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('v_information_bits',2.21960503658920060843e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',2.87878450565040133746e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',3.50556640984723333342e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',2.42483939928933966978e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',5.8333333333333337034e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',2.69870237804328394481e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('labels',1620.0,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('cost',1620.0,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('tie_rate',3.51851851851851873953e-02,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('temperature',7.06173313430270122026e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('fit_seconds',1.3540954099971713731e-01,1798199085694,0,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('train_loss',9.57136156073111643571e-01,1798199085694,2,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('dev_loss',9.41671508770777876407e-01,1798199085694,2,0,'fcd7ab34c3034509828efeece8715515');
INSERT INTO "latest_metrics" VALUES('accuracy',5.8333333333333337034e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('macro_f1',5.01888162672476378922e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('js_distance',3.06341911728183424745e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('kl_nats',3.92018391223003470624e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('v_information_bits',2.37465915766855079072e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',3.01077786087989796026e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',3.93793745463093147751e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',2.34904613780478638274e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',0.5,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',1.90970214518407982451e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('labels',540.0,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('cost',540.0,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('tie_rate',0.0,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('temperature',8.3564805099664452026e-01,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('fit_seconds',8.98384430001897271722e-02,1798199085724,0,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('train_loss',1.00881478073823926955e+00,1798199085724,2,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('dev_loss',9.28153619263015650098e-01,1798199085724,2,0,'abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "latest_metrics" VALUES('accuracy',6.16666666666666696272e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('macro_f1',5.55135335558027409597e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('js_distance',2.88949984436233819895e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('kl_nats',3.44687786620731129172e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('v_information_bits',3.04092233897730102043e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',0.278265372912089,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',3.35439701626698172365e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',3.17434395321955276081e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',5.8333333333333337034e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',2.47691169194877158776e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('labels',1620.0,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('cost',1620.0,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('tie_rate',5.55555555555555524716e-02,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('temperature',7.8238165876423515499e-01,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('fit_seconds',0.0742891010004314,1798199085756,0,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('train_loss',9.04911427174216909108e-01,1798199085756,2,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('dev_loss',9.06722250307967714277e-01,1798199085756,2,0,'6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "latest_metrics" VALUES('accuracy',6.16666666666666696272e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('macro_f1',5.55207244862417237385e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('js_distance',3.01415073374907194203e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('kl_nats',3.60182707197964191436e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('v_information_bits',2.86692927001665043285e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',2.78721452876925457342e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',3.31277940732737363749e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',3.28393685922492295503e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',0.6,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',2.42491827117434388672e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('labels',1620.0,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('cost',1620.0,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('tie_rate',5.55555555555555524716e-02,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('temperature',6.32940828528177901191e-01,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('fit_seconds',7.7983080999729281757e-02,1798199085780,0,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('train_loss',9.67115575778595415457e-01,1798199085780,2,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('dev_loss',9.19359889173885780344e-01,1798199085780,2,0,'fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "latest_metrics" VALUES('accuracy/distribution',6.33333333333333303727e-01,1798199089628,3,0,'9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k/distribution',5.91666666666666674068e-01,1798199089640,3,0,'9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "latest_metrics" VALUES('kl_nats/distribution',3.62482553755398839712e-01,1798199089652,3,0,'9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated/distribution',3.40917290858730348546e-01,1798199089660,3,0,'9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "latest_metrics" VALUES('v_information_bits/distribution',2.54326715330292552064e-01,1798199089672,3,0,'9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "latest_metrics" VALUES('accuracy/majority',6.16666666666666696272e-01,1798199089687,3,0,'9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k/majority',5.66666666666666651863e-01,1798199089699,3,0,'9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "latest_metrics" VALUES('kl_nats/majority',3.69349054107442453798e-01,1798199089713,3,0,'9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated/majority',3.60350147590118741192e-01,1798199089724,3,0,'9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "latest_metrics" VALUES('v_information_bits/majority',2.41358192417101241611e-01,1798199089735,3,0,'9006beb538d146fda5ce35c401ca18e4');
CREATE TABLE logged_model_metrics (
	model_id VARCHAR(36) NOT NULL, 
	metric_name VARCHAR(500) NOT NULL, 
	metric_timestamp_ms BIGINT NOT NULL, 
	metric_step BIGINT NOT NULL, 
	metric_value FLOAT, 
	experiment_id INTEGER NOT NULL, 
	run_id VARCHAR(32) NOT NULL, 
	dataset_uuid VARCHAR(36), 
	dataset_name VARCHAR(500), 
	dataset_digest VARCHAR(36), 
	CONSTRAINT logged_model_metrics_pk PRIMARY KEY (model_id, metric_name, metric_timestamp_ms, metric_step, run_id), 
	CONSTRAINT fk_logged_model_metrics_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CONSTRAINT fk_logged_model_metrics_model_id FOREIGN KEY(model_id) REFERENCES logged_models (model_id) ON DELETE CASCADE, 
	CONSTRAINT fk_logged_model_metrics_run_id FOREIGN KEY(run_id) REFERENCES runs (run_uuid) ON DELETE CASCADE
);
CREATE TABLE logged_model_params (
	model_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	param_key VARCHAR(255) NOT NULL, 
	param_value TEXT NOT NULL, 
	CONSTRAINT logged_model_params_pk PRIMARY KEY (model_id, param_key), 
	CONSTRAINT fk_logged_model_params_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CONSTRAINT fk_logged_model_params_model_id FOREIGN KEY(model_id) REFERENCES logged_models (model_id) ON DELETE CASCADE
);
CREATE TABLE logged_model_tags (
	model_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	tag_key VARCHAR(255) NOT NULL, 
	tag_value TEXT NOT NULL, 
	CONSTRAINT logged_model_tags_pk PRIMARY KEY (model_id, tag_key), 
	CONSTRAINT fk_logged_model_tags_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CONSTRAINT fk_logged_model_tags_model_id FOREIGN KEY(model_id) REFERENCES logged_models (model_id) ON DELETE CASCADE
);
CREATE TABLE logged_models (
	model_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(500) NOT NULL, 
	artifact_location VARCHAR(1000) NOT NULL, 
	creation_timestamp_ms BIGINT NOT NULL, 
	last_updated_timestamp_ms BIGINT NOT NULL, 
	status INTEGER NOT NULL, 
	lifecycle_stage VARCHAR(32), 
	model_type VARCHAR(500), 
	source_run_id VARCHAR(32), 
	status_message VARCHAR(1000), 
	CONSTRAINT logged_models_pk PRIMARY KEY (model_id), 
	CONSTRAINT logged_models_lifecycle_stage_check CHECK (lifecycle_stage IN ('active', 'deleted')), 
	CONSTRAINT fk_logged_models_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE
);
CREATE TABLE mcp_access_endpoints (
	id VARCHAR(36) NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	server_name VARCHAR(256) NOT NULL, 
	server_version VARCHAR(128), 
	server_alias VARCHAR(256), 
	url VARCHAR(2048) NOT NULL, 
	transport_type VARCHAR(32) DEFAULT 'streamable-http' NOT NULL, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT mcp_access_endpoints_pk PRIMARY KEY (id), 
	CONSTRAINT mcp_access_endpoints_server_fkey FOREIGN KEY(workspace, server_name) REFERENCES mcp_servers (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_server_aliases (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	alias VARCHAR(256) NOT NULL, 
	version VARCHAR(128) NOT NULL, 
	CONSTRAINT mcp_server_aliases_pk PRIMARY KEY (workspace, name, alias), 
	CONSTRAINT mcp_server_aliases_server_fkey FOREIGN KEY(workspace, name) REFERENCES mcp_servers (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_server_tags (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(5000), 
	CONSTRAINT mcp_server_tags_pk PRIMARY KEY (workspace, name, "key"), 
	CONSTRAINT mcp_server_tags_server_fkey FOREIGN KEY(workspace, name) REFERENCES mcp_servers (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_server_version_tags (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	version VARCHAR(128) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(5000), 
	CONSTRAINT mcp_server_version_tags_pk PRIMARY KEY (workspace, name, version, "key"), 
	CONSTRAINT mcp_server_version_tags_version_fkey FOREIGN KEY(workspace, name, version) REFERENCES mcp_server_versions (workspace, name, version) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_server_versions (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	version VARCHAR(128) NOT NULL, 
	version_major INTEGER NOT NULL, 
	version_minor INTEGER NOT NULL, 
	version_patch INTEGER NOT NULL, 
	version_prerelease_sort_key VARCHAR(512) NOT NULL, 
	server_json JSON NOT NULL, 
	status VARCHAR(20) DEFAULT 'draft' NOT NULL, 
	tools JSON, 
	source VARCHAR(512), 
	connect_options JSON, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT mcp_server_versions_pk PRIMARY KEY (workspace, name, version), 
	CONSTRAINT mcp_server_versions_server_fkey FOREIGN KEY(workspace, name) REFERENCES mcp_servers (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE mcp_servers (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	display_name VARCHAR(256), 
	description TEXT, 
	icons JSON, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT mcp_servers_pk PRIMARY KEY (workspace, name)
);
CREATE TABLE "metrics" (
	"key" VARCHAR(250) NOT NULL, 
	value FLOAT NOT NULL, 
	timestamp BIGINT NOT NULL, 
	run_uuid VARCHAR(32) NOT NULL, 
	step BIGINT DEFAULT '0' NOT NULL, 
	is_nan BOOLEAN DEFAULT '0' NOT NULL, 
	CONSTRAINT metric_pk PRIMARY KEY ("key", timestamp, step, run_uuid, value, is_nan), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid), 
	CHECK (is_nan IN (0, 1))
);
INSERT INTO "metrics" VALUES('accuracy',3.16666666666666651863e-01,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('macro_f1',2.31193926846100739069e-01,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('js_distance',0.344851553440094,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('kl_nats',4.86544320918619654925e-01,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',4.77260221300336226479e-02,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',3.4508835375308988258e-01,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',4.86262500099837791101e-01,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',4.81325948640005663037e-02,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',0.35,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',7.59335760492831496337e-02,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('labels',540.0,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('cost',540.0,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('tie_rate',0.0,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('temperature',1.03215445727690902089e+00,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',6.02062959997056168504e-02,1798199085478,'14918770697949518e4a88700c07eb83',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.19674530783066801475e+00,1798199085478,'14918770697949518e4a88700c07eb83',1,0);
INSERT INTO "metrics" VALUES('dev_loss',1.0428973426412011527e+00,1798199085478,'14918770697949518e4a88700c07eb83',1,0);
INSERT INTO "metrics" VALUES('train_loss',1.05831606734728467245e+00,1798199085478,'14918770697949518e4a88700c07eb83',2,0);
INSERT INTO "metrics" VALUES('dev_loss',1.06059046892940744832e+00,1798199085478,'14918770697949518e4a88700c07eb83',2,0);
INSERT INTO "metrics" VALUES('accuracy',6.16666666666666696272e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('macro_f1',5.89206917113893724469e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('js_distance',3.07667643452684103078e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('kl_nats',3.94010321594153833935e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',1.78624150936472381179e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',2.99393572565168131216e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',3.8526059355353936553e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',1.91247345204465096779e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',0.55,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',2.22930103493854392393e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('labels',1620.0,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('cost',1620.0,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('tie_rate',3.51851851851851873953e-02,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('temperature',7.07982293331666401314e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',4.23579859998426400125e-02,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.16644544291723795126e+00,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',1,0);
INSERT INTO "metrics" VALUES('dev_loss',1.12030096983131310928e+00,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',1,0);
INSERT INTO "metrics" VALUES('train_loss',9.57473874344262454449e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',2,0);
INSERT INTO "metrics" VALUES('dev_loss',9.76552963058097800441e-01,1798199085662,'8e94c6720f224f3e8a7189e3114c52bd',2,0);
INSERT INTO "metrics" VALUES('accuracy',0.65,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('macro_f1',6.34462963566978732643e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('js_distance',2.97460717335343349798e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('kl_nats',3.64782400312833487987e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',2.21960503658920060843e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',2.87878450565040133746e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',3.50556640984723333342e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',2.42483939928933966978e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',5.8333333333333337034e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',2.69870237804328394481e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('labels',1620.0,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('cost',1620.0,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('tie_rate',3.51851851851851873953e-02,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('temperature',7.06173313430270122026e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',1.3540954099971713731e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.13011443196625704921e+00,1798199085694,'fcd7ab34c3034509828efeece8715515',1,0);
INSERT INTO "metrics" VALUES('dev_loss',1.03478790107712081969e+00,1798199085694,'fcd7ab34c3034509828efeece8715515',1,0);
INSERT INTO "metrics" VALUES('train_loss',9.57136156073111643571e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',2,0);
INSERT INTO "metrics" VALUES('dev_loss',9.41671508770777876407e-01,1798199085694,'fcd7ab34c3034509828efeece8715515',2,0);
INSERT INTO "metrics" VALUES('accuracy',5.8333333333333337034e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('macro_f1',5.01888162672476378922e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('js_distance',3.06341911728183424745e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('kl_nats',3.92018391223003470624e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',2.37465915766855079072e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',3.01077786087989796026e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',3.93793745463093147751e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',2.34904613780478638274e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',0.5,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',1.90970214518407982451e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('labels',540.0,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('cost',540.0,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('tie_rate',0.0,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('temperature',8.3564805099664452026e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',8.98384430001897271722e-02,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.09342011112087544866e+00,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',1,0);
INSERT INTO "metrics" VALUES('dev_loss',9.88434590106081811811e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',1,0);
INSERT INTO "metrics" VALUES('train_loss',1.00881478073823926955e+00,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',2,0);
INSERT INTO "metrics" VALUES('dev_loss',9.28153619263015650098e-01,1798199085724,'abf0794b290c4c70a334f9e8b32b9b90',2,0);
INSERT INTO "metrics" VALUES('accuracy',6.16666666666666696272e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('macro_f1',5.55135335558027409597e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('js_distance',2.88949984436233819895e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('kl_nats',3.44687786620731129172e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',3.04092233897730102043e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',0.278265372912089,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',3.35439701626698172365e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',3.17434395321955276081e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',5.8333333333333337034e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',2.47691169194877158776e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('labels',1620.0,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('cost',1620.0,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('tie_rate',5.55555555555555524716e-02,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('temperature',7.8238165876423515499e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',0.0742891010004314,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.08317000686359055094e+00,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',1,0);
INSERT INTO "metrics" VALUES('dev_loss',9.81862460152951532776e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',1,0);
INSERT INTO "metrics" VALUES('train_loss',9.04911427174216909108e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',2,0);
INSERT INTO "metrics" VALUES('dev_loss',9.06722250307967714277e-01,1798199085756,'6085c0b3d78f4e7a9c3072fc47bf8c16',2,0);
INSERT INTO "metrics" VALUES('accuracy',6.16666666666666696272e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('macro_f1',5.55207244862417237385e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('js_distance',3.01415073374907194203e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('kl_nats',3.60182707197964191436e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',2.86692927001665043285e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',2.78721452876925457342e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',3.31277940732737363749e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',3.28393685922492295503e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',0.6,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',2.42491827117434388672e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('labels',1620.0,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('cost',1620.0,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('tie_rate',5.55555555555555524716e-02,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('temperature',6.32940828528177901191e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',7.7983080999729281757e-02,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.09214561257580244912e+00,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',1,0);
INSERT INTO "metrics" VALUES('dev_loss',0.988304351160706,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',1,0);
INSERT INTO "metrics" VALUES('train_loss',9.67115575778595415457e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',2,0);
INSERT INTO "metrics" VALUES('dev_loss',9.19359889173885780344e-01,1798199085780,'fdcb1ab34e154e3299a444b9199e0de8',2,0);
INSERT INTO "metrics" VALUES('accuracy/distribution',0.45,1798199089628,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('accuracy/distribution',6.33333333333333303727e-01,1798199089628,'9006beb538d146fda5ce35c401ca18e4',3,0);
INSERT INTO "metrics" VALUES('accuracy_at_k/distribution',0.425,1798199089640,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('accuracy_at_k/distribution',5.91666666666666674068e-01,1798199089640,'9006beb538d146fda5ce35c401ca18e4',3,0);
INSERT INTO "metrics" VALUES('kl_nats/distribution',4.39281356070811535019e-01,1798199089652,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('kl_nats/distribution',3.62482553755398839712e-01,1798199089652,'9006beb538d146fda5ce35c401ca18e4',3,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated/distribution',4.40028122781465469426e-01,1798199089660,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated/distribution',3.40917290858730348546e-01,1798199089660,'9006beb538d146fda5ce35c401ca18e4',3,0);
INSERT INTO "metrics" VALUES('v_information_bits/distribution',1.42595968948444340451e-01,1798199089672,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('v_information_bits/distribution',2.54326715330292552064e-01,1798199089672,'9006beb538d146fda5ce35c401ca18e4',3,0);
INSERT INTO "metrics" VALUES('accuracy/majority',0.45,1798199089687,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('accuracy/majority',6.16666666666666696272e-01,1798199089687,'9006beb538d146fda5ce35c401ca18e4',3,0);
INSERT INTO "metrics" VALUES('accuracy_at_k/majority',0.425,1798199089699,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('accuracy_at_k/majority',5.66666666666666651863e-01,1798199089699,'9006beb538d146fda5ce35c401ca18e4',3,0);
INSERT INTO "metrics" VALUES('kl_nats/majority',4.39281356070811535019e-01,1798199089713,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('kl_nats/majority',3.69349054107442453798e-01,1798199089713,'9006beb538d146fda5ce35c401ca18e4',3,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated/majority',4.40028122781465469426e-01,1798199089724,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated/majority',3.60350147590118741192e-01,1798199089724,'9006beb538d146fda5ce35c401ca18e4',3,0);
INSERT INTO "metrics" VALUES('v_information_bits/majority',1.42595968948444340451e-01,1798199089735,'9006beb538d146fda5ce35c401ca18e4',1,0);
INSERT INTO "metrics" VALUES('v_information_bits/majority',2.41358192417101241611e-01,1798199089735,'9006beb538d146fda5ce35c401ca18e4',3,0);
CREATE TABLE "model_definitions" (
	model_definition_id VARCHAR(36) NOT NULL, 
	name VARCHAR(255) NOT NULL, 
	secret_id VARCHAR(36), 
	provider VARCHAR(64) NOT NULL, 
	model_name VARCHAR(256) NOT NULL, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT model_definitions_pk PRIMARY KEY (model_definition_id), 
	CONSTRAINT fk_model_definitions_secret_id FOREIGN KEY(secret_id) REFERENCES secrets (secret_id) ON DELETE SET NULL, 
	CONSTRAINT uq_model_definitions_workspace_name UNIQUE (workspace, name)
);
CREATE TABLE "model_version_tags" (
	"key" VARCHAR(250) NOT NULL, 
	value TEXT, 
	name VARCHAR(256) NOT NULL, 
	version INTEGER NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT model_version_tag_pk PRIMARY KEY (workspace, "key", name, version), 
	CONSTRAINT fk_model_version_tags_model_versions FOREIGN KEY(workspace, name, version) REFERENCES model_versions (workspace, name, version) ON UPDATE CASCADE
);
CREATE TABLE "model_versions" (
	name VARCHAR(256) NOT NULL, 
	version INTEGER NOT NULL, 
	creation_time BIGINT, 
	last_updated_time BIGINT, 
	description VARCHAR(5000), 
	user_id VARCHAR(256), 
	current_stage VARCHAR(20), 
	source VARCHAR(500), 
	run_id VARCHAR(32), 
	status VARCHAR(20), 
	status_message VARCHAR(500), 
	run_link VARCHAR(500), 
	storage_location VARCHAR(500), 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT model_version_pk PRIMARY KEY (workspace, name, version), 
	CONSTRAINT fk_model_versions_registered_models FOREIGN KEY(workspace, name) REFERENCES registered_models (workspace, name) ON UPDATE CASCADE
);
CREATE TABLE online_scoring_configs (
	online_scoring_config_id VARCHAR(36) NOT NULL, 
	scorer_id VARCHAR(36) NOT NULL, 
	sample_rate FLOAT NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	filter_string TEXT, 
	CONSTRAINT online_scoring_config_pk PRIMARY KEY (online_scoring_config_id), 
	CONSTRAINT fk_online_scoring_configs_scorer_id FOREIGN KEY(scorer_id) REFERENCES scorers (scorer_id) ON DELETE CASCADE, 
	CONSTRAINT fk_online_scoring_configs_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id)
);
CREATE TABLE "params" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(8000) NOT NULL, 
	run_uuid VARCHAR(32) NOT NULL, 
	CONSTRAINT param_pk PRIMARY KEY ("key", run_uuid), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid)
);
INSERT INTO "params" VALUES('dataset','demo','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('strategy','majority','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('seed','0','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('policy','Uniform(k=1)','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('k','1','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('items','540','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('layers','0','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('learning_rate','0.01','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('batch_size','32','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('epochs','2','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('weight_decay','0.0','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('warmup_ratio','0.0','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('label_smoothing','0.0','14918770697949518e4a88700c07eb83');
INSERT INTO "params" VALUES('dataset','demo','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('strategy','majority','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('seed','0','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('policy','Uniform(k=3)','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('k','3','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('items','540','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('layers','0','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('learning_rate','0.01','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('batch_size','32','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('epochs','2','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('weight_decay','0.0','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('warmup_ratio','0.0','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('label_smoothing','0.0','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "params" VALUES('dataset','demo','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('strategy','distribution','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('seed','0','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('policy','Uniform(k=3)','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('k','3','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('items','540','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('layers','0','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('learning_rate','0.01','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('batch_size','32','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('epochs','2','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('weight_decay','0.0','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('warmup_ratio','0.0','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('label_smoothing','0.0','fcd7ab34c3034509828efeece8715515');
INSERT INTO "params" VALUES('dataset','demo','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('strategy','majority','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('seed','1','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('policy','Uniform(k=1)','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('k','1','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('items','540','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('layers','0','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('learning_rate','0.01','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('batch_size','32','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('epochs','2','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('weight_decay','0.0','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('warmup_ratio','0.0','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('label_smoothing','0.0','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "params" VALUES('dataset','demo','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('strategy','majority','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('seed','1','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('policy','Uniform(k=3)','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('k','3','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('items','540','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('layers','0','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('learning_rate','0.01','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('batch_size','32','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('epochs','2','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('weight_decay','0.0','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('warmup_ratio','0.0','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('label_smoothing','0.0','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "params" VALUES('dataset','demo','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('strategy','distribution','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('seed','1','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('policy','Uniform(k=3)','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('k','3','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('items','540','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('layers','0','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('learning_rate','0.01','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('batch_size','32','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('epochs','2','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('weight_decay','0.0','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('warmup_ratio','0.0','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "params" VALUES('label_smoothing','0.0','fdcb1ab34e154e3299a444b9199e0de8');
CREATE TABLE "registered_model_aliases" (
	alias VARCHAR(256) NOT NULL, 
	version INTEGER NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT registered_model_alias_pk PRIMARY KEY (workspace, name, alias), 
	CONSTRAINT fk_registered_model_aliases_registered_models FOREIGN KEY(workspace, name) REFERENCES registered_models (workspace, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE "registered_model_tags" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(5000), 
	name VARCHAR(256) NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT registered_model_tag_pk PRIMARY KEY (workspace, "key", name), 
	CONSTRAINT fk_registered_model_tags_registered_models FOREIGN KEY(workspace, name) REFERENCES registered_models (workspace, name) ON UPDATE CASCADE
);
CREATE TABLE "registered_models" (
	name VARCHAR(256) NOT NULL, 
	creation_time BIGINT, 
	last_updated_time BIGINT, 
	description VARCHAR(5000), 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT registered_model_pk PRIMARY KEY (workspace, name)
);
CREATE TABLE review_queue_items (
	queue_id VARCHAR(36) NOT NULL, 
	item_type VARCHAR(16) NOT NULL, 
	item_id VARCHAR(50) NOT NULL, 
	status VARCHAR(16) NOT NULL, 
	completed_by VARCHAR(250), 
	completed_time_ms BIGINT, 
	creation_time_ms BIGINT NOT NULL, 
	last_update_time_ms BIGINT NOT NULL, 
	CONSTRAINT review_queue_items_pk PRIMARY KEY (queue_id, item_id), 
	CONSTRAINT fk_review_queue_items_queue_id FOREIGN KEY(queue_id) REFERENCES review_queues (queue_id) ON DELETE CASCADE
);
CREATE TABLE review_queue_label_schemas (
	queue_id VARCHAR(36) NOT NULL, 
	schema_id VARCHAR(36) NOT NULL, 
	CONSTRAINT review_queue_label_schemas_pk PRIMARY KEY (queue_id, schema_id), 
	CONSTRAINT fk_review_queue_label_schemas_queue_id FOREIGN KEY(queue_id) REFERENCES review_queues (queue_id) ON DELETE CASCADE
);
CREATE TABLE review_queue_users (
	queue_id VARCHAR(36) NOT NULL, 
	user_id VARCHAR(250) NOT NULL, 
	CONSTRAINT review_queue_users_pk PRIMARY KEY (queue_id, user_id), 
	CONSTRAINT fk_review_queue_users_queue_id FOREIGN KEY(queue_id) REFERENCES review_queues (queue_id) ON DELETE CASCADE
);
CREATE TABLE review_queues (
	queue_id VARCHAR(36) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	name VARCHAR(250) NOT NULL, 
	queue_type VARCHAR(16) NOT NULL, 
	created_by VARCHAR(255), 
	creation_time_ms BIGINT NOT NULL, 
	last_update_time_ms BIGINT NOT NULL, 
	name_key VARCHAR(250) NOT NULL, 
	CONSTRAINT review_queues_pk PRIMARY KEY (queue_id), 
	CONSTRAINT fk_review_queues_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE, 
	CONSTRAINT uq_review_queues_experiment_name_key UNIQUE (experiment_id, name_key)
);
CREATE TABLE "runs" (
	run_uuid VARCHAR(32) NOT NULL, 
	name VARCHAR(250), 
	source_type VARCHAR(20), 
	source_name VARCHAR(500), 
	entry_point_name VARCHAR(50), 
	user_id VARCHAR(256), 
	status VARCHAR(9), 
	start_time BIGINT, 
	end_time BIGINT, 
	source_version VARCHAR(50), 
	lifecycle_stage VARCHAR(20), 
	artifact_uri VARCHAR(200), 
	experiment_id INTEGER, deleted_time BIGINT, 
	CONSTRAINT run_pk PRIMARY KEY (run_uuid), 
	CONSTRAINT runs_lifecycle_stage CHECK (lifecycle_stage IN ('active', 'deleted')), 
	CONSTRAINT source_type CHECK (source_type IN ('NOTEBOOK', 'JOB', 'LOCAL', 'UNKNOWN', 'PROJECT')), 
	FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CHECK (status IN ('SCHEDULED', 'FAILED', 'FINISHED', 'RUNNING', 'KILLED'))
);
INSERT INTO "runs" VALUES('9006beb538d146fda5ce35c401ca18e4','released','UNKNOWN','','','unknown','FINISHED',1798199063925,1798199089755,'','active','file://OUTPUT/mlartifacts/9006beb538d146fda5ce35c401ca18e4/artifacts',1,NULL);
INSERT INTO "runs" VALUES('14918770697949518e4a88700c07eb83','k=1 majority seed 0','UNKNOWN','','','unknown','FINISHED',1798199085389,1798199085631,'','active','file://OUTPUT/mlartifacts/14918770697949518e4a88700c07eb83/artifacts',1,NULL);
INSERT INTO "runs" VALUES('8e94c6720f224f3e8a7189e3114c52bd','k=3 majority seed 0','UNKNOWN','','','unknown','FINISHED',1798199085607,1798199085681,'','active','file://OUTPUT/mlartifacts/8e94c6720f224f3e8a7189e3114c52bd/artifacts',1,NULL);
INSERT INTO "runs" VALUES('fcd7ab34c3034509828efeece8715515','k=3 distribution seed 0','UNKNOWN','','','unknown','FINISHED',1798199085550,1798199085710,'','active','file://OUTPUT/mlartifacts/fcd7ab34c3034509828efeece8715515/artifacts',1,NULL);
INSERT INTO "runs" VALUES('abf0794b290c4c70a334f9e8b32b9b90','k=1 majority seed 1','UNKNOWN','','','unknown','FINISHED',1798199085628,1798199085740,'','active','file://OUTPUT/mlartifacts/abf0794b290c4c70a334f9e8b32b9b90/artifacts',1,NULL);
INSERT INTO "runs" VALUES('6085c0b3d78f4e7a9c3072fc47bf8c16','k=3 majority seed 1','UNKNOWN','','','unknown','FINISHED',1798199085672,1798199085771,'','active','file://OUTPUT/mlartifacts/6085c0b3d78f4e7a9c3072fc47bf8c16/artifacts',1,NULL);
INSERT INTO "runs" VALUES('fdcb1ab34e154e3299a444b9199e0de8','k=3 distribution seed 1','UNKNOWN','','','unknown','FINISHED',1798199085697,1798199085796,'','active','file://OUTPUT/mlartifacts/fdcb1ab34e154e3299a444b9199e0de8/artifacts',1,NULL);
CREATE TABLE scheduler_leases (
	lease_key VARCHAR(255) NOT NULL, 
	acquired_at BIGINT NOT NULL, 
	ttl_seconds INTEGER NOT NULL, 
	CONSTRAINT scheduler_leases_pk PRIMARY KEY (lease_key)
);
CREATE TABLE scorer_versions (
	scorer_id VARCHAR(36) NOT NULL, 
	scorer_version INTEGER NOT NULL, 
	serialized_scorer TEXT NOT NULL, 
	creation_time BIGINT, 
	CONSTRAINT scorer_version_pk PRIMARY KEY (scorer_id, scorer_version), 
	CONSTRAINT fk_scorer_versions_scorer_id FOREIGN KEY(scorer_id) REFERENCES scorers (scorer_id) ON DELETE CASCADE
);
CREATE TABLE scorers (
	experiment_id INTEGER NOT NULL, 
	scorer_name VARCHAR(256) NOT NULL, 
	scorer_id VARCHAR(36) NOT NULL, 
	CONSTRAINT scorer_pk PRIMARY KEY (scorer_id), 
	CONSTRAINT fk_scorers_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE
);
CREATE TABLE "secrets" (
	secret_id VARCHAR(36) NOT NULL, 
	secret_name VARCHAR(255) NOT NULL, 
	encrypted_value BLOB NOT NULL, 
	wrapped_dek BLOB NOT NULL, 
	kek_version INTEGER NOT NULL, 
	masked_value VARCHAR(500) NOT NULL, 
	provider VARCHAR(64), 
	auth_config TEXT, 
	description TEXT, 
	created_by VARCHAR(255), 
	created_at BIGINT NOT NULL, 
	last_updated_by VARCHAR(255), 
	last_updated_at BIGINT NOT NULL, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT secrets_pk PRIMARY KEY (secret_id), 
	CONSTRAINT uq_secrets_workspace_secret_name UNIQUE (workspace, secret_name)
);
CREATE TABLE skill_aliases (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	alias VARCHAR(256) NOT NULL, 
	version INTEGER NOT NULL, 
	CONSTRAINT skill_aliases_pk PRIMARY KEY (workspace, organization, name, alias), 
	CONSTRAINT skill_aliases_skill_fkey FOREIGN KEY(workspace, organization, name) REFERENCES skills (workspace, organization, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE skill_tags (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value TEXT, 
	CONSTRAINT skill_tags_pk PRIMARY KEY (workspace, organization, name, "key"), 
	CONSTRAINT skill_tags_skill_fkey FOREIGN KEY(workspace, organization, name) REFERENCES skills (workspace, organization, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE skill_version_tags (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	version INTEGER NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value TEXT, 
	CONSTRAINT skill_version_tags_pk PRIMARY KEY (workspace, organization, name, version, "key"), 
	CONSTRAINT skill_version_tags_version_fkey FOREIGN KEY(workspace, organization, name, version) REFERENCES skill_versions (workspace, organization, name, version) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE skill_versions (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	version INTEGER NOT NULL, 
	source_type VARCHAR(20), 
	source VARCHAR(2048), 
	ref VARCHAR(2048), 
	subpath VARCHAR(2048), 
	digest VARCHAR(64), 
	status VARCHAR(20) DEFAULT 'active' NOT NULL, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT skill_versions_pk PRIMARY KEY (workspace, organization, name, version), 
	CONSTRAINT skill_versions_skill_fkey FOREIGN KEY(workspace, organization, name) REFERENCES skills (workspace, organization, name) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE skills (
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	organization VARCHAR(64) DEFAULT '' NOT NULL, 
	name VARCHAR(128) NOT NULL, 
	description TEXT, 
	icons JSON, 
	search_text TEXT, 
	created_by VARCHAR(256), 
	last_updated_by VARCHAR(256), 
	created_at BIGINT NOT NULL, 
	last_updated_at BIGINT NOT NULL, 
	CONSTRAINT skills_pk PRIMARY KEY (workspace, organization, name)
);
CREATE TABLE span_metrics (
	trace_id VARCHAR(50) NOT NULL, 
	span_id VARCHAR(50) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value FLOAT, 
	CONSTRAINT span_metrics_pk PRIMARY KEY (trace_id, span_id, "key"), 
	CONSTRAINT fk_span_metrics_span FOREIGN KEY(trace_id, span_id) REFERENCES spans (trace_id, span_id) ON DELETE CASCADE
);
CREATE TABLE "spans" (
	trace_id VARCHAR(50) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	span_id VARCHAR(50) NOT NULL, 
	parent_span_id VARCHAR(50), 
	name TEXT, 
	type VARCHAR(500), 
	status VARCHAR(50) NOT NULL, 
	start_time_unix_nano BIGINT NOT NULL, 
	end_time_unix_nano BIGINT, 
	duration_ns BIGINT GENERATED ALWAYS AS (end_time_unix_nano - start_time_unix_nano) STORED, 
	content TEXT NOT NULL, 
	input_cost FLOAT, 
	output_cost FLOAT, 
	total_cost FLOAT, 
	model_name VARCHAR(500), 
	model_provider VARCHAR(500), 
	CONSTRAINT spans_pk PRIMARY KEY (trace_id, span_id), 
	CONSTRAINT fk_spans_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CONSTRAINT fk_spans_trace_id FOREIGN KEY(trace_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE sql_assessment_daily_rollups (
	id INTEGER NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	rollup_day DATE NOT NULL, 
	metric_name VARCHAR(250) NOT NULL, 
	grouping_set VARCHAR(50) NOT NULL, 
	sample_count BIGINT NOT NULL, 
	sum_value FLOAT, 
	min_value FLOAT, 
	max_value FLOAT, 
	CONSTRAINT sql_assessment_daily_rollups_pk PRIMARY KEY (id)
);
CREATE TABLE sql_span_cost_daily_rollups (
	id INTEGER NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	rollup_day DATE NOT NULL, 
	metric_name VARCHAR(250) NOT NULL, 
	grouping_set VARCHAR(50) NOT NULL, 
	model_name VARCHAR(500), 
	model_provider VARCHAR(500), 
	sample_count BIGINT NOT NULL, 
	sum_value FLOAT, 
	min_value FLOAT, 
	max_value FLOAT, 
	CONSTRAINT sql_span_cost_daily_rollups_pk PRIMARY KEY (id)
);
CREATE TABLE sql_trace_metric_daily_rollups (
	id INTEGER NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	rollup_day DATE NOT NULL, 
	metric_name VARCHAR(250) NOT NULL, 
	grouping_set VARCHAR(50) NOT NULL, 
	trace_status VARCHAR(50), 
	sample_count BIGINT NOT NULL, 
	sum_value FLOAT, 
	min_value FLOAT, 
	max_value FLOAT, 
	p50_value FLOAT, 
	p90_value FLOAT, 
	p99_value FLOAT, 
	CONSTRAINT sql_trace_metric_daily_rollups_pk PRIMARY KEY (id)
);
CREATE TABLE sql_trace_rollup_rebuild_queue (
	experiment_id INTEGER NOT NULL, 
	rollup_day DATE NOT NULL, 
	rollup_family VARCHAR(50) NOT NULL, 
	CONSTRAINT sql_trace_rollup_rebuild_queue_pk PRIMARY KEY (experiment_id, rollup_day, rollup_family)
);
CREATE TABLE "tags" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(8000), 
	run_uuid VARCHAR(32) NOT NULL, 
	CONSTRAINT tag_pk PRIMARY KEY ("key", run_uuid), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid)
);
INSERT INTO "tags" VALUES('budgetsweep.sweep','80103c0f87b345c594c077aceb9c9eb9','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('mlflow.runName','released','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.name','released','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.output','OUTPUT','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.data','[''demo'']','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.models','[{''path'': ''google/bert_uncased_L-2_H-128_A-2'', ''name'': None, ''revision'': None, ''head'': None}]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.overrides','[]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.base','[]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.search','None','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.artifacts','None','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.sweep.k','[1, 3]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.sweep.policies','[]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.sweep.items','[''all'']','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.sweep.seeds','[0, 1]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.sweep.strategies','[''majority'', ''distribution'']','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.sweep.nested','True','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.sweep.sample','items','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.layers','[0]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.learning_rate','[0.01]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.batch_size','[32]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.epochs','[2]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.weight_decay','[0.0]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.warmup_ratio','[0.0]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.label_smoothing','[0.0]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.max_length','256','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.precision','auto','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.training.micro_batch','None','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.select.recipe','False','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.select.epoch','False','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.select.by','calibrated_loss','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.costs.label_cost','1.0','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.costs.item_cost','0.0','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.costs.budgets','[]','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.costs.available_items','None','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.costs.currency','','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.analysis.null_model','prior','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.analysis.ambiguous_percentile','67.0','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.analysis.easy_confidence','0.5','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.cluster.address','local','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.cluster.cpus_per_worker','1','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.cluster.gpus_per_worker','auto','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.cluster.max_workers','1','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.cluster.cache_gb','None','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.tracking.uri','None','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('config.tracking.experiment','None','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('budgetsweep.digest','24ddfb1f8ccdac5ab5682353','9006beb538d146fda5ce35c401ca18e4');
INSERT INTO "tags" VALUES('mlflow.parentRunId','9006beb538d146fda5ce35c401ca18e4','14918770697949518e4a88700c07eb83');
INSERT INTO "tags" VALUES('budgetsweep.key','d30d7f5b2b1752b855b151aa','14918770697949518e4a88700c07eb83');
INSERT INTO "tags" VALUES('mlflow.runName','k=1 majority seed 0','14918770697949518e4a88700c07eb83');
INSERT INTO "tags" VALUES('collapsed','false','14918770697949518e4a88700c07eb83');
INSERT INTO "tags" VALUES('diverged','false','14918770697949518e4a88700c07eb83');
INSERT INTO "tags" VALUES('synthetic','true','14918770697949518e4a88700c07eb83');
INSERT INTO "tags" VALUES('budgetsweep.digest','6b24c3355d2f240fb76d50b7','14918770697949518e4a88700c07eb83');
INSERT INTO "tags" VALUES('mlflow.parentRunId','9006beb538d146fda5ce35c401ca18e4','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "tags" VALUES('budgetsweep.key','f9401d1b043edb5a57d8bfcb','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "tags" VALUES('mlflow.runName','k=3 majority seed 0','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "tags" VALUES('collapsed','false','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "tags" VALUES('diverged','false','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "tags" VALUES('synthetic','true','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "tags" VALUES('budgetsweep.digest','f61f841ee8400af9e2118feb','8e94c6720f224f3e8a7189e3114c52bd');
INSERT INTO "tags" VALUES('mlflow.parentRunId','9006beb538d146fda5ce35c401ca18e4','fcd7ab34c3034509828efeece8715515');
INSERT INTO "tags" VALUES('budgetsweep.key','76eb655caf2bbe8e50d50853','fcd7ab34c3034509828efeece8715515');
INSERT INTO "tags" VALUES('mlflow.runName','k=3 distribution seed 0','fcd7ab34c3034509828efeece8715515');
INSERT INTO "tags" VALUES('collapsed','false','fcd7ab34c3034509828efeece8715515');
INSERT INTO "tags" VALUES('diverged','false','fcd7ab34c3034509828efeece8715515');
INSERT INTO "tags" VALUES('synthetic','true','fcd7ab34c3034509828efeece8715515');
INSERT INTO "tags" VALUES('budgetsweep.digest','090ad5970920ae891457c261','fcd7ab34c3034509828efeece8715515');
INSERT INTO "tags" VALUES('mlflow.parentRunId','9006beb538d146fda5ce35c401ca18e4','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "tags" VALUES('budgetsweep.key','80b63d66a9b542bd90d22c56','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "tags" VALUES('mlflow.runName','k=1 majority seed 1','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "tags" VALUES('collapsed','false','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "tags" VALUES('diverged','false','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "tags" VALUES('synthetic','true','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "tags" VALUES('budgetsweep.digest','cc02a8f1a0d406700f7a9b06','abf0794b290c4c70a334f9e8b32b9b90');
INSERT INTO "tags" VALUES('mlflow.parentRunId','9006beb538d146fda5ce35c401ca18e4','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "tags" VALUES('budgetsweep.key','9684d32b9e786aae069e955f','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "tags" VALUES('mlflow.runName','k=3 majority seed 1','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "tags" VALUES('collapsed','false','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "tags" VALUES('diverged','false','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "tags" VALUES('synthetic','true','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "tags" VALUES('budgetsweep.digest','7ece3dd4503d13d3802961b2','6085c0b3d78f4e7a9c3072fc47bf8c16');
INSERT INTO "tags" VALUES('mlflow.parentRunId','9006beb538d146fda5ce35c401ca18e4','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "tags" VALUES('budgetsweep.key','882219247ed90b0442d7b7ee','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "tags" VALUES('mlflow.runName','k=3 distribution seed 1','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "tags" VALUES('collapsed','false','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "tags" VALUES('diverged','false','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "tags" VALUES('synthetic','true','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "tags" VALUES('budgetsweep.digest','bf6a6043520d70b6600e6ac4','fdcb1ab34e154e3299a444b9199e0de8');
INSERT INTO "tags" VALUES('mlflow.note.content','demo (synthetic) · google/bert\_uncased\_L-2\_H-128\_A-2. If you need the most likely class: No model is shown to beat the class prior on accuracy, so fix the model or the task before paying for labels. If you must buy now, buy 1 label per item on 540 items (cost 540) and train on majority labels (head only, rate 0.01, 2 epochs): expect accuracy 0.450 (95% interval 0.000 to 1.000). That saves 1,080 (67%) against 3 labels per item on 540 items, and gives up at most 2.009.

demo (synthetic) · google/bert\_uncased\_L-2\_H-128\_A-2. If you need the spread of opinions: No model is shown to beat the class prior on calibrated KL divergence, so fix the model or the task before paying for labels. If you must buy now, buy 1 label per item on 540 items (cost 540) and train on majority labels (head only, rate 0.01, 2 epochs): expect calibrated KL divergence 0.440 (95% interval 0.000 to 0.904). That saves 1,080 (67%) against 3 labels per item on 540 items, and gives up at most 0.493.','9006beb538d146fda5ce35c401ca18e4');
CREATE TABLE "trace_info" (
	request_id VARCHAR(50) NOT NULL, 
	experiment_id INTEGER NOT NULL, 
	timestamp_ms BIGINT NOT NULL, 
	execution_time_ms BIGINT, 
	status VARCHAR(50) NOT NULL, 
	client_request_id VARCHAR(50), 
	request_preview VARCHAR(1000), 
	response_preview VARCHAR(1000), 
	db_payload_generation INTEGER DEFAULT '0' NOT NULL, trace_name VARCHAR(4096), session_id VARCHAR(250), input_tokens BIGINT, output_tokens BIGINT, total_tokens BIGINT, cache_read_input_tokens BIGINT, cache_creation_input_tokens BIGINT, cache_creation_input_tokens_above_1hr BIGINT, input_cost FLOAT, output_cost FLOAT, total_cost FLOAT, 
	CONSTRAINT trace_info_pk PRIMARY KEY (request_id), 
	CONSTRAINT fk_trace_info_experiment_id FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id) ON DELETE CASCADE
);
CREATE TABLE trace_metrics (
	request_id VARCHAR(50) NOT NULL, 
	"key" VARCHAR(250) NOT NULL, 
	value FLOAT, 
	CONSTRAINT trace_metrics_pk PRIMARY KEY (request_id, "key"), 
	CONSTRAINT fk_trace_metrics_request_id FOREIGN KEY(request_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE "trace_request_metadata" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(8000), 
	request_id VARCHAR(50) NOT NULL, 
	CONSTRAINT trace_request_metadata_pk PRIMARY KEY ("key", request_id), 
	CONSTRAINT fk_trace_request_metadata_request_id FOREIGN KEY(request_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE "trace_tags" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(8000), 
	request_id VARCHAR(50) NOT NULL, 
	CONSTRAINT trace_tag_pk PRIMARY KEY ("key", request_id), 
	CONSTRAINT fk_trace_tags_request_id FOREIGN KEY(request_id) REFERENCES trace_info (request_id) ON DELETE CASCADE
);
CREATE TABLE webhook_events (
	webhook_id VARCHAR(256) NOT NULL, 
	entity VARCHAR(50) NOT NULL, 
	action VARCHAR(50) NOT NULL, 
	CONSTRAINT webhook_event_pk PRIMARY KEY (webhook_id, entity, action), 
	FOREIGN KEY(webhook_id) REFERENCES webhooks (webhook_id) ON DELETE cascade
);
CREATE TABLE "webhooks" (
	webhook_id VARCHAR(256) NOT NULL, 
	name VARCHAR(256) NOT NULL, 
	description VARCHAR(1000), 
	url VARCHAR(500) NOT NULL, 
	status VARCHAR(20) DEFAULT 'ACTIVE' NOT NULL, 
	secret VARCHAR(1000), 
	creation_timestamp BIGINT, 
	last_updated_timestamp BIGINT, 
	deleted_timestamp BIGINT, 
	workspace VARCHAR(63) DEFAULT 'default' NOT NULL, 
	CONSTRAINT webhook_pk PRIMARY KEY (webhook_id)
);
CREATE TABLE workspaces (
	name VARCHAR(63) NOT NULL, 
	description TEXT, 
	default_artifact_root TEXT, trace_archival_location TEXT, trace_archival_retention VARCHAR(32), 
	CONSTRAINT workspaces_pk PRIMARY KEY (name)
);
INSERT INTO "workspaces" VALUES('default','Default workspace for legacy resources',NULL,NULL,NULL);
CREATE INDEX index_metrics_run_uuid ON metrics (run_uuid);
CREATE INDEX index_latest_metrics_run_uuid ON latest_metrics (run_uuid);
CREATE INDEX index_inputs_input_uuid ON inputs (input_uuid);
CREATE INDEX index_inputs_destination_type_destination_id_source_type ON inputs (destination_type, destination_id, source_type);
CREATE INDEX index_params_run_uuid ON params (run_uuid);
CREATE INDEX index_trace_tags_request_id ON trace_tags (request_id);
CREATE INDEX index_trace_request_metadata_request_id ON trace_request_metadata (request_id);
CREATE INDEX index_tags_run_uuid ON tags (run_uuid);
CREATE INDEX index_datasets_dataset_uuid ON datasets (dataset_uuid);
CREATE INDEX index_datasets_experiment_id_dataset_source_type ON datasets (experiment_id, dataset_source_type);
CREATE INDEX index_logged_model_metrics_model_id ON logged_model_metrics (model_id);
CREATE INDEX index_entity_associations_association_id ON entity_associations (association_id);
CREATE INDEX index_entity_associations_reverse_lookup ON entity_associations (destination_type, destination_id, source_type, source_id);
CREATE INDEX idx_webhook_events_entity ON webhook_events (entity);
CREATE INDEX idx_webhook_events_action ON webhook_events (action);
CREATE INDEX idx_webhook_events_entity_action ON webhook_events (entity, action);
CREATE UNIQUE INDEX index_scorers_experiment_id_scorer_name ON scorers (experiment_id, scorer_name);
CREATE INDEX index_scorer_versions_scorer_id ON scorer_versions (scorer_id);
CREATE INDEX index_evaluation_dataset_tags_dataset_id ON evaluation_dataset_tags (dataset_id);
CREATE INDEX index_evaluation_dataset_records_dataset_id ON evaluation_dataset_records (dataset_id);
CREATE INDEX index_endpoint_model_mappings_endpoint_id ON endpoint_model_mappings (endpoint_id);
CREATE INDEX index_endpoint_model_mappings_model_definition_id ON endpoint_model_mappings (model_definition_id);
CREATE INDEX index_endpoint_tags_endpoint_id ON endpoint_tags (endpoint_id);
CREATE INDEX index_trace_metrics_request_id ON trace_metrics (request_id);
CREATE UNIQUE INDEX unique_endpoint_model_linkage_mapping ON endpoint_model_mappings (endpoint_id, model_definition_id, linkage_type);
CREATE INDEX index_span_metrics_trace_id_span_id ON span_metrics (trace_id, span_id);
CREATE INDEX index_evaluation_datasets_name ON evaluation_datasets (name);
CREATE INDEX index_evaluation_datasets_created_time ON evaluation_datasets (created_time);
CREATE INDEX idx_webhooks_status ON webhooks (status);
CREATE INDEX idx_webhooks_name ON webhooks (name);
CREATE TRIGGER prevent_secrets_aad_mutation
BEFORE UPDATE ON secrets
FOR EACH ROW
WHEN OLD.secret_id != NEW.secret_id OR OLD.secret_name != NEW.secret_name
BEGIN
    SELECT RAISE(ABORT, 'secret_id and secret_name are immutable (used as AAD in encryption)');
END;
CREATE INDEX index_model_definitions_secret_id ON model_definitions (secret_id);
CREATE INDEX index_model_definitions_provider ON model_definitions (provider);
CREATE INDEX index_jobs_name_status_creation_time ON jobs (job_name, workspace, status, creation_time);
CREATE INDEX idx_experiments_workspace ON experiments (workspace);
CREATE INDEX idx_registered_models_workspace ON registered_models (workspace);
CREATE INDEX idx_experiments_workspace_creation_time ON experiments (workspace, creation_time);
CREATE INDEX idx_evaluation_datasets_workspace ON evaluation_datasets (workspace);
CREATE INDEX idx_webhooks_workspace ON webhooks (workspace);
CREATE INDEX idx_secrets_workspace ON secrets (workspace);
CREATE INDEX idx_endpoints_workspace ON endpoints (workspace);
CREATE INDEX idx_model_definitions_workspace ON model_definitions (workspace);
CREATE INDEX idx_budget_policies_workspace ON budget_policies (workspace);
CREATE INDEX index_issues_experiment_id ON issues (experiment_id);
CREATE INDEX index_issues_source_run_id ON issues (source_run_id);
CREATE INDEX index_issues_status ON issues (status);
CREATE INDEX index_metrics_run_uuid_key_step ON metrics (run_uuid, "key", step);
CREATE INDEX idx_guardrails_workspace ON guardrails (workspace);
CREATE INDEX idx_guardrails_scorer ON guardrails (scorer_id, scorer_version);
CREATE INDEX idx_guardrail_configs_endpoint_id ON guardrail_configs (endpoint_id);
CREATE INDEX idx_guardrail_configs_guardrail_id ON guardrail_configs (guardrail_id);
CREATE INDEX idx_model_version_tags_workspace_name_version ON model_version_tags (workspace, name, version);
CREATE INDEX idx_registered_model_tags_workspace_name ON registered_model_tags (workspace, name);
CREATE INDEX index_label_schemas_experiment_id ON label_schemas (experiment_id);
CREATE INDEX index_review_queues_experiment_id ON review_queues (experiment_id);
CREATE INDEX index_review_queue_users_user_id ON review_queue_users (user_id);
CREATE INDEX index_review_queue_items_queue_id_status ON review_queue_items (queue_id, status);
CREATE INDEX index_review_queue_items_item_id ON review_queue_items (item_id);
CREATE INDEX index_review_queue_label_schemas_schema_id ON review_queue_label_schemas (schema_id);
CREATE INDEX idx_mcp_server_versions_latest ON mcp_server_versions (workspace, name, status, version_major DESC, version_minor DESC, version_patch DESC);
CREATE INDEX ix_mcp_access_endpoints_server_name ON mcp_access_endpoints (workspace, server_name);
CREATE INDEX ix_mcp_access_endpoints_version ON mcp_access_endpoints (workspace, server_name, server_version);
CREATE INDEX ix_mcp_access_endpoints_alias ON mcp_access_endpoints (workspace, server_name, server_alias);
CREATE INDEX idx_budget_policies_target_value ON budget_policies (target_value);
CREATE INDEX index_trace_info_experiment_id_timestamp_ms ON trace_info (experiment_id, timestamp_ms);
CREATE INDEX index_trace_info_timestamp_ms_request_id ON trace_info (timestamp_ms, request_id);
CREATE INDEX index_assessments_assessment_type ON assessments (assessment_type);
CREATE INDEX index_assessments_trace_id_created_timestamp ON assessments (trace_id, created_timestamp);
CREATE INDEX index_assessments_last_updated_timestamp ON assessments (last_updated_timestamp);
CREATE INDEX index_assessments_run_id_created_timestamp ON assessments (run_id, created_timestamp);
CREATE INDEX index_spans_experiment_id_status_type ON spans (experiment_id, status, type);
CREATE INDEX index_spans_experiment_id_type_status ON spans (experiment_id, type, status);
CREATE INDEX index_spans_experiment_id_duration ON spans (experiment_id, duration_ns);
CREATE INDEX index_spans_experiment_id_start_time ON spans (experiment_id, start_time_unix_nano);
CREATE INDEX index_trace_info_experiment_id_session_id ON trace_info (experiment_id, session_id);
CREATE INDEX idx_trace_rollups_lookup ON sql_trace_metric_daily_rollups (experiment_id, rollup_day, metric_name, grouping_set, trace_status);
CREATE INDEX idx_span_cost_rollups_lookup ON sql_span_cost_daily_rollups (experiment_id, rollup_day, metric_name, grouping_set, model_name, model_provider);
CREATE INDEX idx_assessment_rollups_lookup ON sql_assessment_daily_rollups (experiment_id, rollup_day, metric_name, grouping_set);
CREATE INDEX idx_spans_cost_trace_time_cover ON spans (trace_id, start_time_unix_nano);
CREATE INDEX idx_spans_cost_exp_time_cover ON spans (experiment_id, start_time_unix_nano);
CREATE INDEX idx_assessments_exp_trace_ts ON assessments (experiment_id, trace_timestamp_ms);
CREATE INDEX idx_assessments_exp_trace_ts_name ON assessments (experiment_id, trace_timestamp_ms, name);
CREATE INDEX idx_assessments_exp_name_valid ON assessments (experiment_id, name, valid);
CREATE INDEX index_job_locks_job_id ON job_locks (job_id);
CREATE INDEX index_jobs_status_lease_expires_at ON jobs (status, lease_expires_at);
CREATE INDEX ix_skill_versions_latest_lookup ON skill_versions (workspace, organization, name, status, version);
CREATE INDEX ix_skill_versions_digest ON skill_versions (workspace, organization, name, digest);
CREATE INDEX index_issues_experiment_last_seen ON issues (experiment_id, last_seen_timestamp);
CREATE INDEX index_issues_experiment_updated ON issues (experiment_id, last_updated_timestamp);
CREATE INDEX index_issue_categories_hash ON issue_categories (category_hash);
COMMIT;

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
INSERT INTO "experiments" VALUES(0,'Default','OUTPUT/mlruns/0','active',1798268783416,1798268783416,'default');
INSERT INTO "experiments" VALUES(1,'released','file://OUTPUT/mlartifacts','active',1798268783428,1798268783428,'default');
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
INSERT INTO "latest_metrics" VALUES('accuracy',5.65217391304347782643e-01,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('macro_f1',0.34640522875817,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('js_distance',4.74285720483116457479e-01,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('kl_nats',8.20782136657963623527e-01,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('v_information_bits',-1.88256614720043943811e-02,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',4.74443707777106260525e-01,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',8.26044423424679319367e-01,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',-2.64175364180751458265e-02,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',0.391304347826087,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',-0.00440895962326423,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('rps',1.54215705135594238761e-01,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('rps_calibrated',1.55996273474200919384e-01,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('labels',127.0,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('cost',6.3500000000000005329e+00,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('tie_rate',0.0,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('temperature',9.13573892106843477023e-01,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('fit_seconds',1.43916069999704632209e-01,1798268783627,0,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('train_loss',1.09824770326217979743e+00,1798268783627,2,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('dev_loss',1.0582616320797737508e+00,1798268783627,2,0,'d2e531a2346a42fca7050d68e552390f');
INSERT INTO "latest_metrics" VALUES('accuracy',4.34782608695652161845e-01,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('macro_f1',2.08333333333333342585e-01,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('js_distance',4.79831264070842589131e-01,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('kl_nats',8.18567462589429806207e-01,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('v_information_bits',0.00845756224842499,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',4.77708706389302795169e-01,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',7.99805877001389164959e-01,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',3.55248038211594466262e-02,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',3.47826086956521729476e-01,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',0.00845756224842499,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('rps',1.51078170489357871408e-01,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('rps_calibrated',1.45575054718748375659e-01,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('labels',108.0,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('cost',5.4,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('tie_rate',0.2,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('temperature',50.0,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('fit_seconds',0.0752476780003235,1798268783701,0,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('train_loss',1.05309494998156449874e+00,1798268783701,2,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('dev_loss',1.18901339306288145181e+00,1798268783701,2,0,'8994ed8806534ee1803a8f918599a10e');
INSERT INTO "latest_metrics" VALUES('accuracy',5.65217391304347782643e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('macro_f1',4.15130568356374851646e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('js_distance',4.75837007812831724873e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('kl_nats',8.03154037050578861745e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('v_information_bits',-2.214046276133993605e-03,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',4.74351619896681397925e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',8.31538143365279536212e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',-4.31636643555501214875e-02,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',3.47826086956521729476e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',-2.214046276133993605e-03,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('rps',1.47123738232514122969e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('rps_calibrated',1.5600240927027619886e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('labels',281.0,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('cost',14.05,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('tie_rate',2.20472440944881886704e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('temperature',3.53367445223376042129e-01,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('fit_seconds',4.41748059997735254e-02,1798268783768,0,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('train_loss',1.12216956357628605545e+00,1798268783768,2,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('dev_loss',1.06986187021448930778e+00,1798268783768,2,0,'22c3cf977751405fa9acf7919e96d110');
INSERT INTO "latest_metrics" VALUES('accuracy',2.60869565217391297107e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('macro_f1',1.37931034482758618775e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('js_distance',5.1937584514203283259e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('kl_nats',1.01764420322749926661e+00,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('v_information_bits',-2.69602273185939877997e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',4.80845123286480491398e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',8.42949642263271847753e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',-1.75713103431600903281e-02,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',1.30434782608695648553e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',-3.19842498587525392306e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('rps',2.34180717769524315841e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('rps_calibrated',1.72625508670614130624e-01,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('labels',127.0,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('cost',6.3500000000000005329e+00,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('tie_rate',0.0,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('temperature',4.07962865152459652762e+00,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('fit_seconds',7.02755299998898408375e-02,1798268783826,0,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('train_loss',1.14566812221037150898e+00,1798268783826,2,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('dev_loss',1.25715817859196143935e+00,1798268783826,2,0,'dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "latest_metrics" VALUES('accuracy',2.60869565217391297107e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('macro_f1',1.42857142857142849212e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('js_distance',5.15239280527052700975e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('kl_nats',1.06435004799910215567e+00,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('v_information_bits',-3.2074555317344871641e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',4.76419489020886655072e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',8.27960945503867229433e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',2.0291815633359161497e-02,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',2.17391304347826080922e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',-3.2074555317344871641e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('rps',2.28164682104049804101e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('rps_calibrated',1.66809227861054037989e-01,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('labels',111.0,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('cost',5.55000000000000071054e+00,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('tie_rate',0.2,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('temperature',5.85371993233764342789e+00,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('fit_seconds',6.67008599998553108889e-02,1798268783888,0,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('train_loss',9.96937653948134272496e-01,1798268783888,2,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('dev_loss',1.48467351540013470234e+00,1798268783888,2,0,'ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "latest_metrics" VALUES('accuracy',0.391304347826087,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('macro_f1',3.48684210526315763178e-01,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('js_distance',0.481366327761308,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('kl_nats',8.35877980389024943796e-01,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('v_information_bits',-4.0441014520500020643e-03,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('js_distance_calibrated',4.77974924218395491593e-01,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated',8.26376793987077196135e-01,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('v_information_bits_calibrated',9.66322282835355324259e-03,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k',3.47826086956521729476e-01,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('v_information_bits_at_k',-4.0441014520500020643e-03,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('rps',1.7278726276455688704e-01,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('rps_calibrated',1.68758265742444957258e-01,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('labels',282.0,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('cost',1.4100000000000001421e+01,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('tie_rate',2.20472440944881886704e-01,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('temperature',1.39303022719815450258e+00,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('fit_seconds',3.24735230001351737882e-02,1798268783956,0,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('train_loss',1.11965599778690738652e+00,1798268783956,2,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('dev_loss',1.09624459588201528248e+00,1798268783956,2,0,'d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "latest_metrics" VALUES('accuracy/distribution',4.78260869565217405785e-01,1798268796538,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('accuracy low/distribution',-6.26626498797799080797e-01,1798268796567,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('accuracy high/distribution',1.58314823792823400339e+00,1798268796580,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k/distribution',3.47826086956521729476e-01,1798268796608,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k low/distribution',3.47826086956521729476e-01,1798268796623,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('accuracy_at_k high/distribution',3.47826086956521729476e-01,1798268796639,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('kl_nats/distribution',8.1951600871980190277e-01,1798268796670,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('kl_nats low/distribution',6.11617446803163877788e-01,1798268796692,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('kl_nats high/distribution',1.02741457063644,1798268796720,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated/distribution',8.28957468676178366173e-01,1798268796765,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated low/distribution',7.96166887718994908951e-01,1798268796784,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('kl_nats_calibrated high/distribution',8.61748049633361823396e-01,1798268796803,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('v_information_bits/distribution',-3.12907386409199805149e-03,1798268796836,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('v_information_bits low/distribution',-1.47556017359344975037e-02,1798268796853,3,0,'19949d1c69f4432aa41441f087077606');
INSERT INTO "latest_metrics" VALUES('v_information_bits high/distribution',8.49745400775050313546e-03,1798268796865,3,0,'19949d1c69f4432aa41441f087077606');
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
INSERT INTO "metrics" VALUES('accuracy',5.65217391304347782643e-01,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('macro_f1',0.34640522875817,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('js_distance',4.74285720483116457479e-01,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('kl_nats',8.20782136657963623527e-01,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',-1.88256614720043943811e-02,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',4.74443707777106260525e-01,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',8.26044423424679319367e-01,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',-2.64175364180751458265e-02,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',0.391304347826087,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',-0.00440895962326423,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('rps',1.54215705135594238761e-01,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('rps_calibrated',1.55996273474200919384e-01,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('labels',127.0,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('cost',6.3500000000000005329e+00,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('tie_rate',0.0,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('temperature',9.13573892106843477023e-01,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',1.43916069999704632209e-01,1798268783627,'d2e531a2346a42fca7050d68e552390f',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.35681216085340050625e+00,1798268783627,'d2e531a2346a42fca7050d68e552390f',1,0);
INSERT INTO "metrics" VALUES('dev_loss',1.08285326744595389314e+00,1798268783627,'d2e531a2346a42fca7050d68e552390f',1,0);
INSERT INTO "metrics" VALUES('train_loss',1.09824770326217979743e+00,1798268783627,'d2e531a2346a42fca7050d68e552390f',2,0);
INSERT INTO "metrics" VALUES('dev_loss',1.0582616320797737508e+00,1798268783627,'d2e531a2346a42fca7050d68e552390f',2,0);
INSERT INTO "metrics" VALUES('accuracy',4.34782608695652161845e-01,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('macro_f1',2.08333333333333342585e-01,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('js_distance',4.79831264070842589131e-01,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('kl_nats',8.18567462589429806207e-01,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',0.00845756224842499,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',4.77708706389302795169e-01,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',7.99805877001389164959e-01,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',3.55248038211594466262e-02,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',3.47826086956521729476e-01,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',0.00845756224842499,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('rps',1.51078170489357871408e-01,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('rps_calibrated',1.45575054718748375659e-01,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('labels',108.0,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('cost',5.4,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('tie_rate',0.2,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('temperature',50.0,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',0.0752476780003235,1798268783701,'8994ed8806534ee1803a8f918599a10e',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.180584721554161165e+00,1798268783701,'8994ed8806534ee1803a8f918599a10e',1,0);
INSERT INTO "metrics" VALUES('dev_loss',1.09046496602861431313e+00,1798268783701,'8994ed8806534ee1803a8f918599a10e',1,0);
INSERT INTO "metrics" VALUES('train_loss',1.05309494998156449874e+00,1798268783701,'8994ed8806534ee1803a8f918599a10e',2,0);
INSERT INTO "metrics" VALUES('dev_loss',1.18901339306288145181e+00,1798268783701,'8994ed8806534ee1803a8f918599a10e',2,0);
INSERT INTO "metrics" VALUES('accuracy',5.65217391304347782643e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('macro_f1',4.15130568356374851646e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('js_distance',4.75837007812831724873e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('kl_nats',8.03154037050578861745e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',-2.214046276133993605e-03,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',4.74351619896681397925e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',8.31538143365279536212e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',-4.31636643555501214875e-02,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',3.47826086956521729476e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',-2.214046276133993605e-03,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('rps',1.47123738232514122969e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('rps_calibrated',1.5600240927027619886e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('labels',281.0,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('cost',14.05,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('tie_rate',2.20472440944881886704e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('temperature',3.53367445223376042129e-01,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',4.41748059997735254e-02,1798268783768,'22c3cf977751405fa9acf7919e96d110',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.34134430907984603109e+00,1798268783768,'22c3cf977751405fa9acf7919e96d110',1,0);
INSERT INTO "metrics" VALUES('dev_loss',1.12702250679858506643e+00,1798268783768,'22c3cf977751405fa9acf7919e96d110',1,0);
INSERT INTO "metrics" VALUES('train_loss',1.12216956357628605545e+00,1798268783768,'22c3cf977751405fa9acf7919e96d110',2,0);
INSERT INTO "metrics" VALUES('dev_loss',1.06986187021448930778e+00,1798268783768,'22c3cf977751405fa9acf7919e96d110',2,0);
INSERT INTO "metrics" VALUES('accuracy',2.60869565217391297107e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('macro_f1',1.37931034482758618775e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('js_distance',5.1937584514203283259e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('kl_nats',1.01764420322749926661e+00,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',-2.69602273185939877997e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',4.80845123286480491398e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',8.42949642263271847753e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',-1.75713103431600903281e-02,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',1.30434782608695648553e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',-3.19842498587525392306e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('rps',2.34180717769524315841e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('rps_calibrated',1.72625508670614130624e-01,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('labels',127.0,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('cost',6.3500000000000005329e+00,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('tie_rate',0.0,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('temperature',4.07962865152459652762e+00,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',7.02755299998898408375e-02,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.36718292481323588916e+00,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',1,0);
INSERT INTO "metrics" VALUES('dev_loss',1.07537481143385038606e+00,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',1,0);
INSERT INTO "metrics" VALUES('train_loss',1.14566812221037150898e+00,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',2,0);
INSERT INTO "metrics" VALUES('dev_loss',1.25715817859196143935e+00,1798268783826,'dc7306b2c2874babb5b987a6fe90e4be',2,0);
INSERT INTO "metrics" VALUES('accuracy',2.60869565217391297107e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('macro_f1',1.42857142857142849212e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('js_distance',5.15239280527052700975e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('kl_nats',1.06435004799910215567e+00,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',-3.2074555317344871641e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',4.76419489020886655072e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',8.27960945503867229433e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',2.0291815633359161497e-02,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',2.17391304347826080922e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',-3.2074555317344871641e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('rps',2.28164682104049804101e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('rps_calibrated',1.66809227861054037989e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('labels',111.0,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('cost',5.55000000000000071054e+00,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('tie_rate',0.2,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('temperature',5.85371993233764342789e+00,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',6.67008599998553108889e-02,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.10222129976192584344e+00,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',1,0);
INSERT INTO "metrics" VALUES('dev_loss',1.5034263623998616044e+00,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',1,0);
INSERT INTO "metrics" VALUES('train_loss',9.96937653948134272496e-01,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',2,0);
INSERT INTO "metrics" VALUES('dev_loss',1.48467351540013470234e+00,1798268783888,'ec45040e6f8a4474b1c238664ddcbae5',2,0);
INSERT INTO "metrics" VALUES('accuracy',0.391304347826087,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('macro_f1',3.48684210526315763178e-01,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('js_distance',0.481366327761308,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('kl_nats',8.35877980389024943796e-01,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('v_information_bits',-4.0441014520500020643e-03,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('js_distance_calibrated',4.77974924218395491593e-01,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated',8.26376793987077196135e-01,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_calibrated',9.66322282835355324259e-03,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('accuracy_at_k',3.47826086956521729476e-01,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('v_information_bits_at_k',-4.0441014520500020643e-03,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('rps',1.7278726276455688704e-01,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('rps_calibrated',1.68758265742444957258e-01,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('labels',282.0,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('cost',1.4100000000000001421e+01,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('tie_rate',2.20472440944881886704e-01,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('temperature',1.39303022719815450258e+00,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('fit_seconds',3.24735230001351737882e-02,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',0,0);
INSERT INTO "metrics" VALUES('train_loss',1.19221981938320809035e+00,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',1,0);
INSERT INTO "metrics" VALUES('dev_loss',1.2510165724771526996e+00,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',1,0);
INSERT INTO "metrics" VALUES('train_loss',1.11965599778690738652e+00,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',2,0);
INSERT INTO "metrics" VALUES('dev_loss',1.09624459588201528248e+00,1798268783956,'d5fcd219f9fd49cf81fe1ea1b5905ea9',2,0);
INSERT INTO "metrics" VALUES('accuracy/distribution',4.13043478260869512119e-01,1798268796538,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('accuracy/distribution',4.78260869565217405785e-01,1798268796538,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('accuracy low/distribution',-1.52050941637440972797e+00,1798268796567,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('accuracy low/distribution',-6.26626498797799080797e-01,1798268796567,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('accuracy high/distribution',2.34659637289614897426e+00,1798268796580,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('accuracy high/distribution',1.58314823792823400339e+00,1798268796580,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('accuracy_at_k/distribution',2.60869565217391297107e-01,1798268796608,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('accuracy_at_k/distribution',3.47826086956521729476e-01,1798268796608,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('accuracy_at_k low/distribution',-1.39646148732713437645e+00,1798268796623,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('accuracy_at_k low/distribution',3.47826086956521729476e-01,1798268796623,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('accuracy_at_k high/distribution',1.91820061776191708169e+00,1798268796639,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('accuracy_at_k high/distribution',3.47826086956521729476e-01,1798268796639,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('kl_nats/distribution',9.19213169942731500583e-01,1798268796670,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('kl_nats/distribution',8.1951600871980190277e-01,1798268796670,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('kl_nats low/distribution',-3.31471691366754361851e-01,1798268796692,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('kl_nats low/distribution',6.11617446803163877788e-01,1798268796692,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('kl_nats high/distribution',2.16989803125221758506e+00,1798268796720,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('kl_nats high/distribution',1.02741457063644,1798268796720,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated/distribution',8.3449703284397558356e-01,1798268796765,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated/distribution',8.28957468676178366173e-01,1798268796765,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated low/distribution',7.27096447007478552393e-01,1798268796784,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated low/distribution',7.96166887718994908951e-01,1798268796784,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated high/distribution',9.41897618680472614727e-01,1798268796803,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('kl_nats_calibrated high/distribution',8.61748049633361823396e-01,1798268796803,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('v_information_bits/distribution',-1.4421396732897212578e-01,1798268796836,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('v_information_bits/distribution',-3.12907386409199805149e-03,1798268796836,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('v_information_bits low/distribution',-1.73742345306969703244e+00,1798268796853,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('v_information_bits low/distribution',-1.47556017359344975037e-02,1798268796853,'19949d1c69f4432aa41441f087077606',3,0);
INSERT INTO "metrics" VALUES('v_information_bits high/distribution',1.44899551841175266986e+00,1798268796865,'19949d1c69f4432aa41441f087077606',1,0);
INSERT INTO "metrics" VALUES('v_information_bits high/distribution',8.49745400775050313546e-03,1798268796865,'19949d1c69f4432aa41441f087077606',3,0);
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
INSERT INTO "params" VALUES('dataset','synthetic','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('strategy','distribution','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('seed','0','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('policy','Uniform(k=1)','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('k','1','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('items','127','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('layers','0','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('learning_rate','0.01','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('batch_size','32','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('epochs','2','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('weight_decay','0.0','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('warmup_ratio','0.0','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('label_smoothing','0.0','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "params" VALUES('dataset','synthetic','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('strategy','distribution','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('seed','0','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('policy','Uniform(k=3)','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('k','3','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('items','50','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('layers','0','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('learning_rate','0.01','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('batch_size','32','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('epochs','2','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('weight_decay','0.0','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('warmup_ratio','0.0','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('label_smoothing','0.0','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "params" VALUES('dataset','synthetic','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('strategy','distribution','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('seed','0','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('policy','Uniform(k=3)','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('k','3','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('items','127','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('layers','0','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('learning_rate','0.01','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('batch_size','32','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('epochs','2','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('weight_decay','0.0','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('warmup_ratio','0.0','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('label_smoothing','0.0','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "params" VALUES('dataset','synthetic','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('strategy','distribution','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('seed','1','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('policy','Uniform(k=1)','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('k','1','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('items','127','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('layers','0','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('learning_rate','0.01','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('batch_size','32','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('epochs','2','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('weight_decay','0.0','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('warmup_ratio','0.0','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('label_smoothing','0.0','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "params" VALUES('dataset','synthetic','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('strategy','distribution','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('seed','1','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('policy','Uniform(k=3)','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('k','3','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('items','50','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('layers','0','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('learning_rate','0.01','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('batch_size','32','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('epochs','2','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('weight_decay','0.0','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('warmup_ratio','0.0','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('label_smoothing','0.0','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "params" VALUES('dataset','synthetic','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('model','google/bert_uncased_L-2_H-128_A-2','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('strategy','distribution','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('seed','1','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('policy','Uniform(k=3)','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('k','3','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('items','127','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('layers','0','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('learning_rate','0.01','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('batch_size','32','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('epochs','2','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('weight_decay','0.0','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('warmup_ratio','0.0','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "params" VALUES('label_smoothing','0.0','d5fcd219f9fd49cf81fe1ea1b5905ea9');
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
INSERT INTO "runs" VALUES('19949d1c69f4432aa41441f087077606','released','UNKNOWN','','','unknown','FINISHED',1798268783472,1798268796903,'','active','file://OUTPUT/mlartifacts/19949d1c69f4432aa41441f087077606/artifacts',1,NULL);
INSERT INTO "runs" VALUES('d2e531a2346a42fca7050d68e552390f','k=1 distribution seed 0','UNKNOWN','','','unknown','FINISHED',1798268783451,1798268783669,'','active','file://OUTPUT/mlartifacts/d2e531a2346a42fca7050d68e552390f/artifacts',1,NULL);
INSERT INTO "runs" VALUES('8994ed8806534ee1803a8f918599a10e','k=3 on 50 items distribution seed 0','UNKNOWN','','','unknown','FINISHED',1798268783609,1798268783728,'','active','file://OUTPUT/mlartifacts/8994ed8806534ee1803a8f918599a10e/artifacts',1,NULL);
INSERT INTO "runs" VALUES('22c3cf977751405fa9acf7919e96d110','k=3 distribution seed 0','UNKNOWN','','','unknown','FINISHED',1798268783709,1798268783797,'','active','file://OUTPUT/mlartifacts/22c3cf977751405fa9acf7919e96d110/artifacts',1,NULL);
INSERT INTO "runs" VALUES('dc7306b2c2874babb5b987a6fe90e4be','k=1 distribution seed 1','UNKNOWN','','','unknown','FINISHED',1798268783738,1798268783858,'','active','file://OUTPUT/mlartifacts/dc7306b2c2874babb5b987a6fe90e4be/artifacts',1,NULL);
INSERT INTO "runs" VALUES('ec45040e6f8a4474b1c238664ddcbae5','k=3 on 50 items distribution seed 1','UNKNOWN','','','unknown','FINISHED',1798268783802,1798268783923,'','active','file://OUTPUT/mlartifacts/ec45040e6f8a4474b1c238664ddcbae5/artifacts',1,NULL);
INSERT INTO "runs" VALUES('d5fcd219f9fd49cf81fe1ea1b5905ea9','k=3 distribution seed 1','UNKNOWN','','','unknown','FINISHED',1798268783901,1798268783998,'','active','file://OUTPUT/mlartifacts/d5fcd219f9fd49cf81fe1ea1b5905ea9/artifacts',1,NULL);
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
INSERT INTO "tags" VALUES('budgetsweep.sweep','0f75668212394dbab8c7e5f5baf6594a','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('mlflow.runName','released','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.name','released','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.output','OUTPUT','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.data','[''synthetic'']','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.models','[{''path'': ''google/bert_uncased_L-2_H-128_A-2'', ''name'': None, ''revision'': None, ''head'': None}]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.overrides','[]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.base','[]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.search','None','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.artifacts','None','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.sweep.k','[1, 3]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.sweep.policies','[]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.sweep.items','[50, ''all'']','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.sweep.design','curve','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.sweep.seeds','[0, 1]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.sweep.strategies','[''distribution'']','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.sweep.nested','True','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.sweep.sample','items','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.layers','[0]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.learning_rate','[0.01]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.batch_size','[32]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.epochs','[2]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.weight_decay','[0.0]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.warmup_ratio','[0.0]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.label_smoothing','[0.0]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.max_length','256','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.precision','auto','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.training.micro_batch','None','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.select.recipe','False','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.select.epoch','False','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.select.by','calibrated_loss','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.costs.label_cost','0.05','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.costs.item_cost','0.0','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.costs.machine_cost','0.0','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.costs.budgets','[100.0]','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.costs.available_items','None','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.costs.max_labels_per_item','None','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.costs.currency','$','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.analysis.metric','accuracy','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.analysis.focus','None','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.analysis.probe','auto','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.analysis.null_model','prior','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.analysis.ambiguous_percentile','67.0','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.analysis.easy_confidence','0.5','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.cluster.address','local','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.cluster.cpus_per_worker','1','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.cluster.gpus_per_worker','auto','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.cluster.max_workers','1','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.cluster.cache_gb','None','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.tracking.uri','None','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('config.tracking.experiment','None','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('budgetsweep.digest','f9cd1fe31ecf5d2083bbdcd7','19949d1c69f4432aa41441f087077606');
INSERT INTO "tags" VALUES('collapsed','false','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "tags" VALUES('diverged','false','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "tags" VALUES('synthetic','false','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "tags" VALUES('budgetsweep.digest','59d173ce6b4fdf02cf0ab653','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "tags" VALUES('mlflow.parentRunId','19949d1c69f4432aa41441f087077606','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "tags" VALUES('budgetsweep.key','f5004bd1b1e30c513a85a5e4','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "tags" VALUES('mlflow.runName','k=1 distribution seed 0','d2e531a2346a42fca7050d68e552390f');
INSERT INTO "tags" VALUES('collapsed','false','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "tags" VALUES('diverged','false','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "tags" VALUES('synthetic','false','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "tags" VALUES('budgetsweep.digest','a68d56e1398f5185d91db296','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "tags" VALUES('mlflow.parentRunId','19949d1c69f4432aa41441f087077606','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "tags" VALUES('budgetsweep.key','a640b8b7aa05c415debd43ce','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "tags" VALUES('mlflow.runName','k=3 on 50 items distribution seed 0','8994ed8806534ee1803a8f918599a10e');
INSERT INTO "tags" VALUES('collapsed','false','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "tags" VALUES('diverged','false','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "tags" VALUES('synthetic','false','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "tags" VALUES('budgetsweep.digest','1d4aaf65d16c44e4f7e4308d','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "tags" VALUES('mlflow.parentRunId','19949d1c69f4432aa41441f087077606','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "tags" VALUES('budgetsweep.key','a34e7927f41bf971ceb77d44','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "tags" VALUES('mlflow.runName','k=3 distribution seed 0','22c3cf977751405fa9acf7919e96d110');
INSERT INTO "tags" VALUES('collapsed','true','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "tags" VALUES('diverged','false','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "tags" VALUES('synthetic','false','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "tags" VALUES('budgetsweep.digest','e04d5a712193a04da87b418a','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "tags" VALUES('mlflow.parentRunId','19949d1c69f4432aa41441f087077606','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "tags" VALUES('budgetsweep.key','11a8aeb0a572648d706d59ca','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "tags" VALUES('mlflow.runName','k=1 distribution seed 1','dc7306b2c2874babb5b987a6fe90e4be');
INSERT INTO "tags" VALUES('collapsed','false','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "tags" VALUES('diverged','false','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "tags" VALUES('synthetic','false','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "tags" VALUES('budgetsweep.digest','ae752d8c91c1cc27da795d2b','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "tags" VALUES('mlflow.parentRunId','19949d1c69f4432aa41441f087077606','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "tags" VALUES('budgetsweep.key','9c5a4d85884a6a9908cb856b','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "tags" VALUES('mlflow.runName','k=3 on 50 items distribution seed 1','ec45040e6f8a4474b1c238664ddcbae5');
INSERT INTO "tags" VALUES('collapsed','false','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "tags" VALUES('diverged','false','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "tags" VALUES('synthetic','false','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "tags" VALUES('budgetsweep.digest','e0d8c8143f5af0b0cf39b518','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "tags" VALUES('mlflow.parentRunId','19949d1c69f4432aa41441f087077606','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "tags" VALUES('budgetsweep.key','f54e2e520e7fe5c653df6a74','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "tags" VALUES('mlflow.runName','k=3 distribution seed 1','d5fcd219f9fd49cf81fe1ea1b5905ea9');
INSERT INTO "tags" VALUES('mlflow.note.content','synthetic, google/bert\_uncased\_L-2\_H-128\_A-2. Buy no training labels yet: no model trained on this pilot predicts its labels better than the classes'' shares alone do. Check with \`budgetsweep inspect\` that the right text and labels are read, and that annotators agree. A larger pilot may show a signal that is faint. Scores are on 36 of your 150 items, against the majority of 2 labels. A deeper reference reads higher. The scores are for google/bert\_uncased\_L-2\_H-128\_A-2, trained on label distributions (head only, rate 0.01, 2 epochs). The curve is meant for the distribution strategy with select.epoch. Without them, small training sets overfit and the gain is overstated. "model\_label" agrees with a person on 84% of the items, and another person 69%. It says "north" 37% of the time, and people 34%. Its labels are no part of the reference. This order is for people''s labels alone; \`budgetsweep advise\` also weighs the machine''s.','19949d1c69f4432aa41441f087077606');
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
CREATE INDEX index_inputs_destination_type_destination_id_source_type ON inputs (destination_type, destination_id, source_type);
CREATE INDEX index_inputs_input_uuid ON inputs (input_uuid);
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
CREATE INDEX index_evaluation_datasets_created_time ON evaluation_datasets (created_time);
CREATE INDEX index_evaluation_datasets_name ON evaluation_datasets (name);
CREATE INDEX idx_webhooks_name ON webhooks (name);
CREATE INDEX idx_webhooks_status ON webhooks (status);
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
CREATE INDEX index_assessments_run_id_created_timestamp ON assessments (run_id, created_timestamp);
CREATE INDEX index_assessments_trace_id_created_timestamp ON assessments (trace_id, created_timestamp);
CREATE INDEX index_assessments_last_updated_timestamp ON assessments (last_updated_timestamp);
CREATE INDEX index_assessments_assessment_type ON assessments (assessment_type);
CREATE INDEX index_spans_experiment_id_status_type ON spans (experiment_id, status, type);
CREATE INDEX index_spans_experiment_id_type_status ON spans (experiment_id, type, status);
CREATE INDEX index_spans_experiment_id_start_time ON spans (experiment_id, start_time_unix_nano);
CREATE INDEX index_spans_experiment_id_duration ON spans (experiment_id, duration_ns);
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

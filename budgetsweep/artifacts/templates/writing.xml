<View>
  <Header value="Read the text, then write one complete sentence for each box."/>
  <Text name="premise" value="$premise_1"/>
  {% for name, meaning in task.meanings.items() %}
  {% set words = task.constraints[name] %}
  <Header size="5" value="Write a sentence that {{ meaning | wide_dollars }}.{% if words %} Use {{ 'one of these words' if words | length > 1 else 'this word' }}, exactly as spelt: {{ words | join(', ') }}{% endif %}"/>
  <TextArea name="sentence_1_{{ loop.index }}" toName="premise" rows="1" maxSubmissions="1" editable="true" required="true"/>
  {% endfor %}
</View>

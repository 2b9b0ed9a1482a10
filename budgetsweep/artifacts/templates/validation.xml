<View>
  <Header value="Text"/>
  <Text name="premise" value="$premise_1"/>
  <Header value="Sentence"/>
  <Text name="hypothesis" value="$hypothesis_1"/>
  <Choices name="label_1" toName="hypothesis" choice="single" required="true">
    {% for name, meaning in task.meanings.items() %}
    <Choice alias="{{ name }}" value="The sentence {{ meaning | wide_dollars }}."/>
    {% endfor %}
    <Choice alias="{{ no_class }}" value="None of these, or the sentence makes no sense."/>
  </Choices>
</View>
